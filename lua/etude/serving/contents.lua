---Gathers all that a model needs to be used without its recipe: for a model folder, or an export.
local errors = require("etude.errors")
local etude = require("etude")
local evaluating = require("etude.serving.evaluating")
local folder = require("etude.serving.folder")
local native = require("etude.native")
local open_reader = require("etude.serving.reader")
local tables = require("etude.tables")
local nn, option = etude.nn, etude.option

local contents = {}

contents.OPTIONS = {
  dataset = option.any({ doc = "Gives the classes, preprocessing, tokenizer and example." }),
  example = option.any({ doc = "A batch to trace the model with." }),
  classes = folder.CLASSES,
  preprocessing = option.table({ doc = "How a raw input becomes a batch." }),
  tokenizer = option.any({ doc = "By default the data set's, or else the model's." }),
  length = option.boolean({ doc = "Whether the input's second axis may have any size." }),
}

-- Far above rounding, and far below what a missed branch gives.
local TOLERANCE = 1e-3

---Users' models and data sets may have fields of these names for ends of their own.
---@type table<string, fun(value: any): any>
local FITS = {
  classes = function(value)
    return value and pcall(option.check, "", "classes", folder.CLASSES, value)
  end,
  preprocessing = function(value)
    return type(value) == "table" and rawget(value, "kind")
  end,
  tokenizer = function(value)
    return nn.is_instance(value, etude.Tokenizer)
  end,
}

---@param dataset any
---@return boolean
local function has_unstorable_transform(dataset)
  return nn.is_instance(dataset, require("etude.data.image_dataset")) and not dataset.preprocessing
end

---What travels with a model: as given, or else the data set's, or else its own.
---@param model any
---@param options table
---@return { classes?: string[], preprocessing?: table, tokenizer?: any }
function contents.carried(model, options)
  local found = {}
  for name, fits in pairs(FITS) do
    if options[name] and not fits(options[name]) then
      errors.fail("the option %s cannot be %s", name, errors.describe(options[name]))
    end
    for _, owner in ipairs({ options, options.dataset or {}, model }) do
      found[name] = found[name] or fits(owner[name]) and owner[name] or nil
    end
  end
  if not options.preprocessing and has_unstorable_transform(options.dataset) then
    errors.warn(
      "the data set's transform is random or has a function, so it cannot be stored, and %s; "
        .. "give the option preprocessing, or the data set that you evaluate on",
      found.preprocessing and "the model's own is stored instead" or "images cannot be predicted"
    )
  end
  return found
end

---@param reader { dataloader?: any } A state or an evaluator.
---@return any dataset Nil unless its batches come from a Loader.
function contents.dataset_of(reader)
  local loader = reader.dataloader
  return nn.is_instance(loader, etude.data.Loader) and loader.dataset or nil
end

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

---Tracing cannot see a branch that its own sizes do not take, but the example may take it.
---@param model etude.Module
---@param program etude.Program
---@param example any
---@return integer? outputs How many there are, if they could be the logits of rows or of pixels.
local function check_agreement(model, program, example)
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

---A data set's names need not be the model's, which may embed its images, say.
---@param model any
---@param classes string[]
---@param outputs? integer
---@param is_given boolean
---@return string[]?
local function fitting_classes(model, classes, outputs, is_given)
  if not outputs or outputs == #classes then
    return classes
  end
  local mismatch = ("the model has %d outputs, but %d classes are named"):format(outputs, #classes)
  if is_given then
    errors.fail("%s", mismatch)
  elseif contents.classifies(model) then
    errors.warn("%s, so the names are left out", mismatch)
  end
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
---@param retrace fun(twin: etude.Module): etude.Program
---@return table fields Of the manifest.
local function recipe_of(model, program, retrace)
  if type(model.family) ~= "string" or type(model.options) ~= "table" then
    return {}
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

---Whether a model's outputs are the logits of classes, though it may have no names for them.
---@param model any
---@param classes? string[]
---@return boolean
function contents.classifies(model, classes)
  local stored = model._contents and model._contents().manifest or {}
  if (stored.family or model.family) == "diffusion" then
    return false
  end
  local is_family = type(model.family) == "string" and type(model.options) == "table"
  local options = is_family and model.options or {}
  return classes ~= nil
    or stored.classifies
    or nn.is_instance(model, etude.Classifier)
    or options.task == "classification"
    or (options.num_classes or 0) > 1
end

---@param recipe table The manifest's family, options and surgery.
---@param traced { program: etude.Program, tensors: table<string, etude.Tensor> }
---@param found { classes?: string[], preprocessing?: table, tokenizer?: any }
---@param model any
---@return etude.FolderContents
local function described(recipe, traced, found, model)
  local manifest = tables.merge(recipe)
  manifest.classes, manifest.preprocessing = found.classes, found.preprocessing
  manifest.classifies = contents.classifies(model, found.classes)
  manifest.tokenizer = found.tokenizer and found.tokenizer:digest()
  manifest.max_length = math.type(model.max_length) == "integer" and model.max_length or nil
  return {
    manifest = manifest,
    program = traced.program,
    tensors = traced.tensors,
    tokenizer = found.tokenizer,
  }
end

---@param model any
---@param options table As `contents.OPTIONS` declares them.
---@return etude.FolderContents
function contents.of(model, options)
  if not nn.is_instance(model, nn.Module) then
    errors.fail("a model is needed, but got %s", errors.describe(model))
  elseif model._contents then
    local stored = model._contents()
    return described(stored.manifest, stored, contents.carried(model, options), model)
  end

  local found = contents.carried(model, options)
  local example = example_for(model, options, found)
  if not nn.is_instance(model, require("etude.model").Model) and not options.example then
    example = etude.is_tensor(example) and example or example.input
  end
  local traced, program = pcall(program_of, model, example, options.length)
  if not traced then
    example = not options.example and fuller_example(model, example) or error(program, 0)
    found.preprocessing, program = nil, program_of(model, example, options.length)
  end
  local outputs = check_agreement(model, program, example)
  if found.classes and contents.classifies(model, found.classes) then
    found.classes = fitting_classes(model, found.classes, outputs, options.classes ~= nil)
  end

  local tensors = tables.merge(program.constants)
  for _, members in ipairs({ model:named_parameters(), (model:named_buffers()) }) do
    for name, tensor in members do
      tensors[name] = tensor
    end
  end
  local manifest = recipe_of(model, program, function(twin)
    return program_of(twin, example, options.length)
  end)
  return described(manifest, { program = program, tensors = tensors }, found, model)
end

return contents
