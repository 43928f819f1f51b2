---What the metrics of classification share: checked labels, predictions, and counts by class.
local errors = require("etude.errors")
local etude = require("etude")
local native = require("etude.native")

local labels = {}

---@param default integer
---@return etude.Option
function labels.ignore_index(default)
  return etude.option.integer({ default = default, doc = "A label that does not count." })
end

---@param least integer
---@return etude.Option
function labels.num_classes(least)
  return etude.option.integer({ min = least, doc = "If given, the outputs must have this many." })
end

---@param metric etude.Metric
---@param outputs any A tensor, or a table with one in `logits`.
---@param target any
---@return etude.Tensor scores
local function check_tensors(metric, outputs, target)
  local scores = type(outputs) == "table" and outputs.logits or outputs
  if not etude.is_tensor(scores) or scores:dim() < 2 then
    etude.fail(
      "%s needs outputs with a score for each class, but got %s",
      metric.class_name,
      errors.describe(scores)
    )
  elseif not etude.is_tensor(target) then
    etude.fail("%s needs a tensor of labels in the batch's field target", metric.class_name)
  end
  return scores
end

---@param metric etude.Metric
---@param scores etude.Tensor
---@param target etude.Tensor
---@param class_axis? integer The axis of the scores that the target lacks, if any.
local function check_shapes(metric, scores, target, class_axis)
  local rank = target:dim()
  local agree = scores:dim() == (class_axis and rank + 1 or rank)
  for axis = 1, agree and rank or 0 do
    local own = class_axis and axis >= class_axis and axis + 1 or axis
    agree = agree and target:size(axis) == scores:size(own)
  end
  if not agree then
    etude.fail(
      "%s: the outputs are %s but the target is %s",
      metric.class_name,
      scores:describe(),
      target:describe()
    )
  end
end

---Scores with the classes on axis 2, and a target of labels or of floats in the scores' shape.
---@param metric etude.Metric
---@param outputs any
---@param batch etude.Batch
---@return etude.Tensor scores
---@return etude.Tensor target
function labels.of_samples(metric, outputs, batch)
  local target = batch.target
  local scores = check_tensors(metric, outputs, target)
  check_shapes(metric, scores, target, not target:is_floating_point() and 2 or nil)
  local classes = metric.options.num_classes
  if classes and scores:size(2) ~= classes then
    etude.fail(
      "%s has %d classes, but the outputs are %s",
      metric.class_name,
      classes,
      scores:describe()
    )
  end
  return scores, target
end

---For scores with the classes on the last axis. Each position becomes a row.
---@param metric etude.Metric
---@param outputs any
---@param batch etude.Batch With `target`, or `labels` as language models name it.
---@return etude.Tensor scores
---@return etude.Tensor target
function labels.of_tokens(metric, outputs, batch)
  local target = batch.target or batch.labels
  local scores = check_tensors(metric, outputs, target)
  check_shapes(metric, scores, target, scores:dim())
  return scores:flatten(1, -2), target:flatten()
end

---A label for each position, and whether it counts. A dense target stands for its largest class.
---@param metric etude.Metric
---@param scores etude.Tensor
---@param target etude.Tensor
---@return etude.Tensor label
---@return etude.Tensor counted
---@return etude.Tensor count
function labels.checked(metric, scores, target)
  if target:is_floating_point() then
    local counted = target:sum(2):gt(0)
    return target:argmax(2), counted, counted:sum()
  end
  local ignored, label = metric.options.ignore_index, target:long()
  local count = native.count_labels(label, scores:size(2), ignored, metric.class_name)
  return label, label:ne(ignored), count
end

---@param metric etude.Metric
---@param scores etude.Tensor
---@param target etude.Tensor
---@return etude.Sums
function labels.count_correct(metric, scores, target)
  local label, counted, count = labels.checked(metric, scores, target)
  local correct = scores:argmax(2):eq(label)
  -- No prediction equals a negative label, which saves the usual case an operator.
  if metric.options.ignore_index >= 0 or target:is_floating_point() then
    correct = correct & counted
  end
  return { correct = correct:sum(), count = count }
end

---The true and the predicted classes as one-hot rows, all zero where a label does not count.
---@param metric etude.Metric
---@param outputs any
---@param batch etude.Batch
---@param dtype etude.Dtype
---@return etude.Tensor actual
---@return etude.Tensor predicted
function labels.one_hot_pair(metric, outputs, batch, dtype)
  local scores, target = labels.of_samples(metric, outputs, batch)
  local label, counted = labels.checked(metric, scores, target)
  local classes = scores:size(2)
  local actual = etude.where(counted, label, -1):flatten()
  local predicted = etude.where(counted, scores:argmax(2), -1):flatten()
  return actual:one_hot(classes, dtype), predicted:one_hot(classes, dtype)
end

---For each class, the positions that have it, that are given it, and both.
---@alias etude.Tally { actual: integer[], predicted: integer[], correct: integer[] }

---A `measure` whose sums are an etude.Tally.
---@param metric etude.Metric
---@param outputs any
---@param batch etude.Batch
---@return etude.Sums
function labels.tally(metric, outputs, batch)
  local actual, predicted = labels.one_hot_pair(metric, outputs, batch, "bool")
  return {
    actual = actual:sum(1),
    predicted = predicted:sum(1),
    correct = (actual & predicted):sum(1),
  }
end

return labels
