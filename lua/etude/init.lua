---The module `etude`: the tensor functions, and everything else by name.
local lazy = require("etude.lazy")
local native = require("etude.native")
local tables = require("etude.tables")

require("etude.composed")

local from = lazy.from

---@param prefix string
---@return fun(): any
local function folder(prefix)
  return function()
    return lazy.folder(prefix)
  end
end

---@type etude
local etude = lazy.table("etude", tables.merge(native.functions), {
  Classifier = from("etude.model", "Classifier"),
  Evaluator = from("etude.trainer.evaluator"),
  Profiler = from("etude.profiler"),
  Regressor = from("etude.model", "Regressor"),
  Store = from("etude.store"),
  Time = from("etude.time"),
  Tokenizer = from("etude.tokenizer"),
  Trainer = from("etude.trainer"),
  algorithm = from("etude.algorithm", "define"),
  algorithms = folder("etude.algorithms"),
  batch_field = from("etude.model", "batch_field"),
  callback = from("etude.listener", "define"),
  callbacks = folder("etude.callbacks"),
  checkpoint = from("etude.native", "checkpoint"),
  data = from("etude.data"),
  dist = from("etude.dist"),
  export = from("etude.serving.export"),
  fail = from("etude.errors", "fail"),
  functional = from("etude.functional"),
  host = from("etude.embedding.host"),
  hub = from("etude.hub"),
  is_rehearsing = from("etude.trainer.rehearsal", "is_running"),
  load = from("etude.checkpoints.tensors", "load"),
  load_model = from("etude.serving.load"),
  loggers = folder("etude.loggers"),
  lora = from("etude.lora"),
  metric = from("etude.metric", "define"),
  metrics = folder("etude.metrics"),
  model = from("etude.model", "define"),
  models = folder("etude.models"),
  nn = from("etude.nn"),
  operator = from("etude.operator"),
  optim = from("etude.optim"),
  optimizer = from("etude.optim.custom", "define"),
  option = from("etude.option"),
  options = from("etude.recipe_options", "read"),
  random = from("etude.random"),
  save = from("etude.checkpoints.tensors", "save"),
  save_image = from("etude.save_image"),
  save_model = from("etude.serving.save"),
  schedulers = from("etude.schedulers"),
  seed = from("etude.random", "seed"),
  surgery = from("etude.surgery"),
  trace = from("etude.program.trace"),
  warn = from("etude.errors", "warn"),
})

return etude
