---Traces a model that is to be stored, and checks that what is stored stands for it.
local errors = require("etude.errors")
local etude = require("etude")
local evaluating = require("etude.serving.evaluating")
local native = require("etude.native")
local open_reader = require("etude.serving.reader")
local tables = require("etude.tables")
local nn = etude.nn

local tracing = {}

-- Far above rounding, and far below what a missed branch gives.
local TOLERANCE = 1e-3

---@param dataset any
---@return etude.Batch
local function first_batch(dataset)
  local loader = etude.data.Loader(dataset, { batch_size = 1, num_workers = 0 })
  local next_batch, state, _, closing = loader:batches()
  local _ <close> = closing
  local batch = next_batch(state)
  if not batch then
    errors.fail("the data set has no sample to trace the model with")
  end
  return batch --[[@as etude.Batch]]
end

---@param model any
---@param options table
---@param found { preprocessing?: table, tokenizer?: any }
---@return etude.Batch|etude.Tensor
local function example_for(model, options, found)
  local has_own = type(model.example) == "function"
  if options.example then
    return options.example
  elseif found.preprocessing then
    return open_reader(found.preprocessing, found.tokenizer):example()
  elseif options.dataset then
    return first_batch(options.dataset)
  end
  if not has_own then
    errors.fail("to trace the model, give the option dataset, or example with a batch")
  end
  return model:example()
end

---A model may train on one kind of batch and serve another, as a diffusion model does.
---@param model any
---@param example any
---@return etude.Batch? # The model's own example, if it has a field that this one lacks.
local function fuller_example(model, example)
  local has_own = type(model.example) == "function" and type(example) == "table"
  local own = has_own and model:example() or {}
  for name in pairs(own) do
    if example[name] == nil then
      return own
    end
  end
end

---@param model any
---@param example any
---@param length? boolean
---@return etude.Program
local function program_of(model, example, length)
  local program = etude.trace(model, example, { length = length })
  -- Padding comes after a text, where a causal model never looks, and generation has no mask.
  if #program.inputs > 1 and program.json:find('"causal_attention"', 1, true) then
    local traced, alone = pcall(etude.trace, model, { input = example.input }, { length = length })
    return traced and alone or program
  end
  return program
end

---@param model any
---@param options table As `contents.OPTIONS` declares them.
---@param found { preprocessing?: table, tokenizer?: any } It loses a preprocessing that cannot serve.
---@return etude.Program
---@return any example That it was traced with.
function tracing.program(model, options, found)
  local example = example_for(model, options, found)
  if not nn.is_instance(model, require("etude.model").Model) and not options.example then
    example = etude.is_tensor(example) and example or example.input
  end
  local traced, program = pcall(program_of, model, example, options.length)
  if not traced then
    example = not options.example and fuller_example(model, example) or error(program, 0)
    found.preprocessing, program = nil, program_of(model, example, options.length)
  end
  return program, example
end

---Tracing cannot see a branch that its own sizes do not take, but the example may take it.
---@param model etude.Module
---@param program etude.Program
---@param example any
---@return integer? outputs How many there are, if they could be the logits of rows or of pixels.
function tracing.check_agreement(model, program, example)
  local _ <close> = etude.autocast("float32")
  local evaluation <close> = evaluating(model)
  local _ <close> = etude.scope()
  ---@type any, any
  local expected, got = evaluation.forward(example), program(example)
  local is_by_class = etude.is_tensor(got) and (got:dim() == 2 or got:dim() == 4)
  local outputs = is_by_class and got:size(2) or nil
  if etude.is_tensor(expected) then
    expected, got = { expected }, { got }
  end
  for _, name in ipairs(tables.sorted_keys(expected)) do
    local wanted, given = expected[name]:double(), got[name]:double()
    local alike = wanted:numel() == given:numel()
    if alike and wanted:numel() > 0 then
      local scale = wanted:masked_fill(wanted:isfinite():logical_not(), 0):abs():max()
      alike = not (given:reshape(wanted:shape()) - wanted):abs():gt(scale * TOLERANCE):any():item()
    end
    if not alike then
      errors.fail("the traced model answers the example otherwise: does forward branch on a size?")
    end
  end
  return outputs
end

---Whether the family's function, and then the recorded surgery, give this very model.
---@param model any
---@param program etude.Program
---@param retrace fun(twin: etude.Module): etude.Program
---@return boolean
local function can_be_rebuilt(model, program, retrace)
  local _ <close> = etude.scope()
  local twin = etude.models[model.family](model.options)
  etude.surgery.replay(twin, etude.surgery.record(model))
  local twins_program = retrace(twin)
  local same = twins_program.json == program.json and #twin:parameters() == #model:parameters()

  -- Released before the tape runs, the twin's weights are never drawn.
  for _, tensors in ipairs({ twin:parameters(), twins_program.constants }) do
    for _, tensor in pairs(tensors) do
      local _ <close> = tensor
    end
  end
  return same
end

---@param model any
---@param program etude.Program
---@param example any
---@param length? boolean
---@return table fields Of the manifest.
function tracing.recipe_of(model, program, example, length)
  if type(model.family) ~= "string" or type(model.options) ~= "table" then
    return {}
  end
  local function retrace(twin)
    return program_of(twin, example, length)
  end
  local ran, same = pcall(native.with_random_place, 0, can_be_rebuilt, model, program, retrace)
  if not (ran and same) then
    errors.warn(
      "this %s was changed by hand, so it is saved as a program: it predicts, but cannot be "
        .. "trained further from the folder",
      model.family
    )
    return {}
  end
  local record = etude.surgery.record(model)
  return { family = model.family, options = model.options, surgery = record[1] and record }
end

return tracing
