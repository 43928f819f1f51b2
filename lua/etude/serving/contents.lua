---Gathers all that a model needs to be used without its recipe: for a model folder, or an export.
local errors = require("etude.errors")
local etude = require("etude")
local folder = require("etude.serving.folder")
local tables = require("etude.tables")
local tracing = require("etude.serving.tracing")
local weights = require("etude.nn.weights")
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

---Users' models and data sets may have fields of these names for ends of their own.
---@type table<string, fun(value: any): any>
local FITS = {
  classes = folder.CLASSES.accept,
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
  local program, example = tracing.program(model, options, found)
  local outputs = tracing.check_agreement(model, program, example)
  if found.classes and contents.classifies(model, found.classes) then
    found.classes = fitting_classes(model, found.classes, outputs, options.classes ~= nil)
  end

  local tensors = tables.merge(program.constants)
  for _, weight in ipairs(weights.list(model)) do
    tensors[weight.name] = weight.tensor
  end
  local recipe = tracing.recipe_of(model, program, example, options.length)
  return described(recipe, { program = program, tensors = tensors }, found, model)
end

return contents
