local batches = require("etude.algorithms.parts.batches")
local etude = require("etude")
local sample_losses = require("etude.algorithms.parts.sample_losses")
local nn, option = etude.nn, etude.option

local TIMING = {
  start = option.number({
    default = 0.5,
    min = 0,
    max = 1,
    doc = "The fraction of training at which it starts.",
  }),
  ["end"] = option.number({
    default = 0.9,
    min = 0,
    max = 1,
    doc = 'The fraction at which it stops. In Lua, write `["end"] = 0.9`.',
  }),
  interrupt = option.integer({
    default = 2,
    min = 0,
    doc = "One batch in so many is left whole; 0 leaves none.",
  }),
}
local SELECTION = {
  keep = option.number({ default = 0.5, above = 0, max = 1, doc = "The share of samples kept." }),
  scale_factor = option.number({
    default = 1,
    above = 0,
    max = 1,
    doc = "Images are shrunk by this for scoring.",
  }),
}
local ELAPSED = option.number({ required = true, min = 0 })
local BATCH_NUMBER = option.integer({ required = true, min = 0 })

---@param elapsed number
---@param batch_in_epoch integer From 0.
---@param options table
---@return boolean
local function is_due(elapsed, batch_in_epoch, options)
  local is_interrupted = options.interrupt > 0 and (batch_in_epoch + 1) % options.interrupt == 0
  return options.start <= elapsed and elapsed < options["end"] and not is_interrupted
end

---@param owner string
---@param input etude.Tensor
---@param target any
---@param factor number
---@return etude.Tensor input
---@return any target A mask is shrunk alike.
local function shrink(owner, input, target, factor)
  if factor == 1 then
    return input, target
  end
  batches.check_images(owner .. "'s scale_factor", input)
  local size = {}
  for axis = 3, 4 do
    table.insert(size, math.max(math.floor(input:size(axis) * factor), 1))
  end
  return etude.interpolate(input, { size = size, mode = "bilinear" }),
    batches.is_mask(target, input) and batches.resize_nearest(target, size) or target
end

---@param owner string
---@param losses any With a row for each sample, which may have one for each pixel or class.
---@param rows integer
---@return etude.Tensor
local function one_for_each_sample(owner, losses, rows)
  if not etude.is_tensor(losses) or losses:dim() == 0 or #losses ~= rows then
    local given = etude.is_tensor(losses) and losses:describe() or type(losses)
    etude.fail("%s needs a loss for each of the %d samples, but got %s", owner, rows, given)
  end
  return losses:float():reshape({ rows, -1 }):sum(2)
end

---Draws without replacement by a race, in which each rank waits an exponential time at the rate of
---its weight. It is run in logarithms, since a small `keep` gives weights that underflow.
---@param losses etude.Tensor
---@param keep number
---@return etude.Tensor rows In rising order.
local function draw_rows(losses, keep)
  local rows = #losses
  local log_weights = ((etude.arange(rows):float() + 0.5) / rows):log() * (1 / keep - 1)
  local waits = -etude.rand({ rows }):clamp(2.0 ^ -25, nil):log()
  local ranks = (waits:log() - log_weights):argsort()
  local count = math.max(math.floor(keep * rows), 1)
  return (losses:argsort()[ranks:narrow(1, 1, count)]:sort())
end

---Trains on the samples with the higher losses, for a part of the run (Jiang et al., 2019).
---@class SelectiveBackprop: etude.Algorithm
---@overload fun(options?: table): SelectiveBackprop
local SelectiveBackprop = etude.algorithm("SelectiveBackprop", {
  start = TIMING.start,
  ["end"] = TIMING["end"],
  interrupt = TIMING.interrupt,
  keep = SELECTION.keep,
  scale_factor = SELECTION.scale_factor,
  sample_loss = option.func({
    doc = "Takes the outputs and the batch, and gives a loss for each sample.",
  }),
  input_key = batches.INPUT_KEY,
  target_key = batches.TARGET_KEY,
}, { phase = "select" })

function SelectiveBackprop:setup()
  local first, last = self.options.start, self.options["end"]
  if first > last then
    etude.fail("SelectiveBackprop: start, %g, must not come after end, %g", first, last)
  end
end

---@param model etude.Model
---@param piece etude.Batch A table of its own.
---@return etude.Tensor
function SelectiveBackprop:score(model, piece)
  local options, owner = self.options, self.class_name
  local input_key, target_key = options.input_key, options.target_key
  piece[input_key], piece[target_key] =
    shrink(owner, piece[input_key], piece[target_key], options.scale_factor)
  local outputs, rows = model(piece), #piece[input_key]
  if options.sample_loss then
    return one_for_each_sample(owner, options.sample_loss(outputs, piece), rows)
  end
  return sample_losses.of_model(model, outputs, piece, rows)
end

---@param state etude.State
---@param rows integer
---@return etude.Tensor
function SelectiveBackprop:score_batch(state, rows)
  local size, scores = state:microbatch_size(), {}
  local _ <close> = state.model:eval_until_closed()
  local _ <close> = etude.no_grad()
  for first = 1, rows, size do
    local piece = sample_losses.narrow(state.batch, rows, first, math.min(size, rows - first + 1))
    local score = batches.in_precision(state, etude.scope, self.score, self, state.model, piece)
    table.insert(scores, score)
  end
  return etude.cat(scores)
end

---@param state etude.State
---@return boolean acted
function SelectiveBackprop:after_dataloader(state)
  local options = self.options
  local elapsed, batch_in_epoch = state:elapsed_duration(), state.timestamp.batch_in_epoch
  if options.keep == 1 or not is_due(elapsed, batch_in_epoch, options) then
    return false
  end
  local rows = #batches.tensor_field(self.class_name, state.batch, options.input_key)
  if rows <= 1 then
    return false
  end
  local chosen = etude.scope(draw_rows, self:score_batch(state, rows), options.keep)
  state.batch = sample_losses.choose_rows(state.batch, rows, {
    of_tensor = function(x)
      return x[chosen]
    end,
    of_list = function(list)
      local entries = {}
      for place, row in ipairs(chosen:totable()) do
        entries[place] = list[row + 1]
      end
      return entries
    end,
  })
  return true
end

SelectiveBackprop.functional = {}

---@param elapsed number The fraction of training.
---@param batch_in_epoch integer From 0, as the Trainer's clock counts.
---@param options? table
---@return boolean
function SelectiveBackprop.functional.should_selective_backprop(elapsed, batch_in_epoch, options)
  local owner = "should_selective_backprop"
  return is_due(
    option.check(owner, "the elapsed fraction", ELAPSED, elapsed),
    option.check(owner, "the batch's number", BATCH_NUMBER, batch_in_epoch),
    option.resolve(owner, TIMING, options)
  )
end

---@param input etude.Tensor
---@param target etude.Tensor
---@param model any A module or a function, from inputs to outputs.
---@param loss_fn fun(outputs: any, target: etude.Tensor, options: table): etude.Tensor
---@param options? { keep?: number, scale_factor?: number }
---@return etude.Tensor input
---@return etude.Tensor target
function SelectiveBackprop.functional.select_using_loss(input, target, model, loss_fn, options)
  local owner = "select_using_loss"
  local checked = option.resolve(owner, SELECTION, options)
  batches.check_tensor(owner, "the input", input)
  batches.check_tensor(owner, "the target", target)
  local chosen = etude.no_grad(etude.scope, function()
    local _ <close> = nn.is_instance(model, nn.Module) and model:eval_until_closed() or nil
    local small_input, small_target = shrink(owner, input, target, checked.scale_factor)
    local losses = loss_fn(model(small_input), small_target, { reduction = "none" })
    return draw_rows(one_for_each_sample(owner, losses, #input), checked.keep)
  end)
  return input[chosen], target[chosen]
end

return SelectiveBackprop
