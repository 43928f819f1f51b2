---What etude.models.from_pretrained does.
local Config = require("etude.pretrained.config")
local Source = require("etude.pretrained.source")
local Stored = require("etude.pretrained.stored")
local errors = require("etude.errors")
local etude = require("etude")
local members = require("etude.nn.members")
local processors = require("etude.pretrained.processors")
local slots = require("etude.pretrained.slots")
local tables = require("etude.tables")
local weights = require("etude.pretrained.weights")
local option = etude.option

local pretrained = {}

local OWNER = "from_pretrained"

---The others are the family's.
local OPTIONS = {
  revision = option.string({ doc = "A branch, a tag or a commit of the hub's model." }),
  num_classes = option.integer({ min = 0, doc = "Declares a new head." }),
  classes = option.list_of(option.string(), { doc = "Declares a new head." }),
  tokenizer = option.boolean({ default = true, doc = "Whether to load the model's tokenizer." }),
}

---@param given? table
---@return table own
---@return table for_family
local function split_options(given)
  local own, for_family =
    {}, tables.merge(option.check(OWNER, "options", option.table(), given) or {})
  for name, declared in pairs(OPTIONS) do
    own[name] = option.check(OWNER, name, declared, for_family[name])
    for_family[name] = nil
  end
  for _, name in ipairs(tables.sorted_keys(for_family)) do
    if errors.suggest(tostring(name), { "revision", "classes", "tokenizer" }) then
      errors.unknown(OWNER, "option", name, tables.sorted_keys(OPTIONS))
    end
  end
  if own.classes and own.num_classes and #own.classes ~= own.num_classes then
    errors.fail(
      "%s: num_classes is %d, but %d classes are named",
      OWNER,
      own.num_classes,
      #own.classes
    )
  end
  for_family.num_classes = own.classes and #own.classes or own.num_classes
  return own, for_family
end

---@param config etude.pretrained.Config
---@return etude.pretrained.Format
local function format_of(config)
  if config.values.architecture then
    return require("etude.pretrained.formats.timm")(config)
  end
  config:expect("model_type", "gpt2", "bert", "vit", "resnet")
  if config.values.quantization_config then
    config:refuse("quantization_config", "use the model that it was made from")
  end
  config:expect("pruned_heads", {})
  local model_type = config:get("model_type", option.string({ required = true }))
  return (require("etude.pretrained.formats." .. model_type))
end

---@param source etude.pretrained.Source
---@param format etude.pretrained.Format
---@param given table
---@return table options
---@return string[]? classes
local function family_options(source, format, given)
  if given.num_classes and not format.head then
    errors.fail("%s: '%s' is a language model, which has no classes", OWNER, source.name)
  end
  local options, classes = format.options_of(source.config, given)
  for _, name in ipairs(given.dropout and format.dropouts or {}) do
    options[name] = nil
  end
  return tables.merge(options, given), classes
end

---@param source etude.pretrained.Source
---@param format etude.pretrained.Format
---@param channels integer
---@return table?
local function image_preprocessing(source, format, channels)
  if format.preprocessing_of then
    return format.preprocessing_of(source.config)
  end
  local path = source:find("preprocessor_config.json")
  return path and processors.read(Config.read(path), format.processor, channels)
end

---@param source etude.pretrained.Source
---@param format etude.pretrained.Format
---@param options table
---@param has_new_head boolean
---@return any model
local function build_and_load(source, format, options, has_new_head)
  local stored <close> = Stored()
  for _, path in ipairs(source:weight_files()) do
    stored:add(path, format.usual_name)
  end
  local loading = {
    source = source.name,
    format = format,
    entries = stored.entries,
    options = options,
    has_new_head = has_new_head,
  }
  local misfit = ("the tensors of '%s' do not fit the model, which needs far more"):format(
    source.name
  )
  local _ <close> = members.in_proportion_to(stored.entries, misfit)
  local model, emptied, new = slots.build(format.family, options, function(name)
    return weights.is_new(loading, name)
  end)
  local loaded, skipped = weights.load(loading, emptied)
  ---@cast model any
  model.loaded = { loaded = loaded, skipped = skipped, new = new }
  return model
end

---@param name string A folder, or a model's name on the hub.
---@param given? table
---@return etude.Model
function pretrained.load(name, given)
  option.check(OWNER, "the source", option.string({ required = true }), name)
  local own, for_family = split_options(given)
  if etude.hub.is_folder(name) and etude.hub.has(name, "etude.json") then
    if next(given or {}) ~= nil then
      errors.fail(
        "%s: '%s' is one of Etude's own model folders, which takes no options",
        OWNER,
        name
      )
    end
    return etude.load_model(name)
  end

  local source = Source(name, own.revision)
  local format = format_of(source.config)
  local options, classes = family_options(source, format, for_family)
  local has_new_head = for_family.num_classes ~= nil
  local model = build_and_load(source, format, options, has_new_head)
  model.classes = own.classes or not has_new_head and classes or nil
  if model.max_length then
    model.tokenizer = own.tokenizer and source:tokenizer() or nil
    model.preprocessing = model.tokenizer and { kind = "text", max_length = model.max_length }
  else
    model.preprocessing = image_preprocessing(source, format, model.options.channels)
  end
  return model:eval()
end

return pretrained
