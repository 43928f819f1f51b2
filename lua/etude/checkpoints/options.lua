---The options of saving and loading, under the callbacks' names and under the Trainer's.
local option = require("etude.option")

local options = {}

---@param spec etude.OptionSpec
---@return etude.Option
local function path(spec)
  return option.custom("a path", function(value)
    return type(value) == "string" and value:find("^[^\0]+$") and value or nil
  end, spec)
end

---@param spec etude.OptionSpec
---@return etude.Option
local function link_name(spec)
  return option.custom("a file name without folders, or false for none", function(value)
    if value == false or type(value) == "string" and value:find("^[^\0/]+$") then
      return value
    end
  end, spec)
end

local IGNORE_KEYS = option.custom("a list of patterns, or a function", function(value)
  return type(value) == "function" and value or option.strings().accept(value)
end, { doc = "Patterns such as 'model/head.*', or a function that edits the state's tree." })

---@type etude.Schema
options.SAVER = {
  folder = path({ default = "{run_name}/checkpoints", doc = "Where to save." }),
  filename = path({
    default = "ep{epoch}-ba{batch}-rank{rank}.safetensors",
    doc = "It may name folders too.",
  }),
  latest_filename = link_name({
    default = "latest-rank{rank}.safetensors",
    doc = "A link to the newest.",
  }),
  save_interval = option.any({
    default = "1ep",
    doc = "A time, a function (state, event), or 0 for only at the end.",
  }),
  overwrite = option.boolean({
    default = false,
    doc = "Allow files in the folder that are dated after the run's clock.",
  }),
  weights_only = option.boolean({
    default = false,
    doc = "Save only the model, its surgery and the metadata.",
  }),
  ignore_keys = IGNORE_KEYS,
  num_checkpoints_to_keep = option.custom("an integer, at least 1, or -1 for all", function(value)
    local count = type(value) == "number" and math.tointeger(value)
    return count and (count >= 1 or count == -1) and count or nil
  end, { default = -1, doc = "The best is kept besides." }),
  best_metric = option.custom("a name such as 'eval/accuracy', or a function", function(value)
    return (type(value) == "string" or type(value) == "function") and value or nil
  end, { doc = "Saves whenever this metric is the best so far, and keeps that checkpoint." }),
  best_mode = option.choice({
    choices = { "min", "max" },
    doc = "By default min for a loss, error, entropy or perplexity.",
  }),
  best_filename = link_name({
    default = "best-rank{rank}.safetensors",
    doc = "A link to the best.",
  }),
  timeout = option.number({
    default = 3600,
    above = 0,
    doc = "Seconds after which a write has failed.",
  }),
}

---@type etude.Schema
options.LOADER = {
  load_path = path({ required = true, doc = "A checkpoint, or a safetensors file of weights." }),
  load_weights_only = option.boolean({
    default = false,
    doc = "Leave the clock, optimizers and listeners as they are.",
  }),
  training_weights = option.boolean({
    default = false,
    doc = "With load_weights_only: those that were trained, where others were evaluated.",
  }),
  strict_model_weights = option.boolean({
    default = true,
    doc = "Refuse missing and unexpected weights.",
  }),
  exclude_algorithms = option.strings({
    doc = "Surgeries of the checkpoint that are not to be applied to the model.",
  }),
  ignore_keys = IGNORE_KEYS,
}

---@param prefix string
---@param name string
---@return string
local function trainer_name(prefix, name)
  return name:sub(1, #prefix) == prefix and name or prefix .. name
end

---@type etude.Schema
options.TRAINER = {}
for prefix, schema in pairs({ save_ = options.SAVER, load_ = options.LOADER }) do
  for name, declared in pairs(schema) do
    options.TRAINER[trainer_name(prefix, name)] = declared
  end
end
options.TRAINER.save_folder = path({ doc = "A folder or a bucket. Without it, nothing is saved." })
options.TRAINER.load_path = path({ doc = "A checkpoint, or a safetensors file of weights." })
options.TRAINER.autoresume =
  option.boolean({ default = false, doc = "Goes on from the run's newest checkpoint, if any." })

---@param prefix string
---@param schema etude.Schema
---@return fun(trainer_options: table): table
local function picker(prefix, schema)
  return function(given)
    local picked = {}
    for name in pairs(schema) do
      picked[name] = given[trainer_name(prefix, name)]
    end
    return picked
  end
end

options.for_saver = picker("save_", options.SAVER)
options.for_loader = picker("load_", options.LOADER)

return options
