local etude = require("etude")
local labels = require("etude.measuring.labels")

---The share of labels that have the highest score, or one of the `top_k` highest.
---@class etude.metrics.Accuracy: etude.Metric
---@overload fun(options?: { top_k?: integer, ignore_index?: integer }): etude.metrics.Accuracy
local Accuracy = etude.metric("Accuracy", {
  top_k = etude.option.integer({ default = 1, min = 1, doc = "How many guesses are allowed." }),
  ignore_index = labels.ignore_index(-100),
})

function Accuracy:setup()
  if self.options.top_k > 1 then
    self.name = ("top%d_accuracy"):format(self.options.top_k)
  end
end

---How many classes come before the label's. Ties go to the lower class, as in argmax, and a NaN
---counts against the label.
---@param scores etude.Tensor
---@param label etude.Tensor
---@return etude.Tensor
local function rank_of(scores, label)
  local rows, column = scores:movedim(2, -1):flatten(1, -2), label:flatten():unsqueeze(2)
  local own = rows:gather(2, column)
  local is_lower = etude.arange(rows:size(2)):lt(column)
  return (~etude.where(is_lower, rows:lt(own), rows:le(own))):sum(2)
end

---@param outputs etude.Tensor Scores, with the classes on axis 2.
---@param batch etude.Batch
---@return etude.Sums
function Accuracy:measure(outputs, batch)
  local scores, target = labels.of_samples(self, outputs, batch)
  local guesses = self.options.top_k
  if guesses == 1 then
    return labels.count_correct(self, scores, target)
  elseif guesses > scores:size(2) then
    etude.fail(
      "Accuracy: top_k is %d, but the outputs have only %d classes",
      guesses,
      scores:size(2)
    )
  end
  local label, counted, count = labels.checked(self, scores, target)
  local correct = rank_of(scores, etude.where(counted, label, 0)):lt(guesses) & counted:flatten()
  return { correct = correct:sum(), count = count }
end

---@param sums table<string, number>
---@return number
function Accuracy:finish(sums)
  return sums.correct / sums.count
end

return Accuracy
