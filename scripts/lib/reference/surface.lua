---What the walk through `etude` cannot tell by itself: which objects users are handed, and which
---of the members that they can reach are no part of the API.
local etude = require("etude")
local native = require("etude.native")
local probe = require("reference.probe")
local tables = require("etude.tables")

local surface = {}

---@class etude.reference.Holder
---@field class? string The annotation with its fields. A namespace's is its name by default.
---@field internal? string Members to leave out, between spaces.
---@field only? string Or else those to list.
---@field methods? any The class or the table that has its methods.
---@field sample? any Calling it gives an instance, which must have each field that is not optional.

---Tables and classes below `etude`. A class has members only if it is here.
---@type table<string, etude.reference.Holder>
surface.NAMESPACES = {
  ["etude.Time"] = {
    only = "from_batch from_duration from_epoch from_iteration from_sample from_second "
      .. "from_timestring from_token of",
  },
  ["etude.Tokenizer"] = { only = "bytes from_file from_pretrained train" },
  ["etude.host"] = { only = "" },
  ["etude.hub"] = { internal = "is_folder" },
  ["etude.option"] = { internal = "check_definition" },
}

---@return etude.Dataset
local function rows()
  return etude.data.tensors({ input = etude.zeros({ 1, 1 }) })
end

---@return etude.Loader
local function loader()
  return etude.data.Loader(rows(), { batch_size = 1 })
end

---@return etude.Model
local function model()
  return etude.Regressor(etude.nn.Linear(1, 1))
end

local trainer = etude.Trainer({ model = model(), progress_bar = false })

---@param value any
---@return fun(): any
local function just(value)
  return function()
    return value
  end
end

---The objects that users are handed, by the name that the manual calls one.
---@type table<string, etude.reference.Holder>
surface.OBJECTS = {
  tensor = { class = "etude.Tensor", methods = native.methods },
  info = { class = "etude.Info", sample = etude.info },
  stats = { class = "etude.Stats", sample = etude.stats },

  module = { class = "etude.Module", methods = etude.nn.Module, sample = model },
  list = { methods = etude.nn.ModuleList, only = "append" },
  whitening = { methods = etude.nn.WhiteningConv2d, only = "fit" },

  model = { class = "etude.Model", methods = require("etude.model").Model, sample = model },
  resnet = {
    class = "etude.models.ResNet",
    methods = etude.models.resnet({ depth = 20 }),
    only = "features stage_channels",
  },
  diffusion = { methods = etude.models.diffusion({ width = 4 }), only = "add_noise sample" },

  loader = {
    class = "etude.Loader",
    methods = etude.data.Loader,
    sample = loader,
    only = "batch_size batches dataset",
  },
  dataset = { class = "etude.Dataset", methods = getmetatable(rows()), only = "get map" },
  images = {
    class = "etude.ImageDataset",
    methods = require("etude.data.image_dataset"),
    internal = "get in_memory map",
  },
  rows = { class = "etude.Table", methods = etude.data.Table, internal = "get map" },
  text = {
    class = "etude.TokenRows",
    methods = etude.data.Text,
    only = "fingerprint split tokenizer",
  },
  labelled = {
    class = "etude.LabelledText",
    methods = etude.data.LabelledText,
    only = "classes set_classes task",
  },
  stream = { class = "etude.Streaming", methods = etude.data.Streaming, internal = "get map" },
  writer = { class = "etude.MDSWriter", methods = etude.data.MDSWriter, internal = "shards" },
  queue = { methods = require("etude.embedding.queue") },
  tokenizer = {
    class = "etude.Tokenizer",
    methods = etude.Tokenizer,
    sample = etude.Tokenizer.bytes,
    internal = surface.NAMESPACES["etude.Tokenizer"].only,
  },
  store = { class = "etude.Store", methods = etude.Store, internal = "is_store of option timeout" },

  trainer = { class = "etude.Trainer", methods = etude.Trainer, sample = just(trainer) },
  state = { class = "etude.State", methods = trainer.state },
  timestamp = { class = "etude.Timestamp", sample = just(trainer.state.timestamp) },
  time = { class = "etude.Time", sample = just(etude.Time("1ep")), only = "unit value" },
  interval = { methods = require("etude.interval"), only = "is_due" },
  logger = {
    class = "etude.Logger",
    methods = getmetatable(trainer.logger),
    sample = just(trainer.logger),
  },
  memory = {
    class = "etude.loggers.InMemory",
    methods = etude.loggers.InMemory,
    sample = etude.loggers.InMemory,
    only = "data get_timeseries hyperparameters images most_recent_timestamps most_recent_values "
      .. "tables texts",
  },
  profiler = { methods = etude.Profiler, only = "span summary" },

  optimizer = {
    class = "etude.Optimizer",
    methods = require("etude.optim.optimizer"),
    sample = etude.optim.SGD,
    internal = "advise always_kept bound check engine groups revision rule schema target",
  },
  metric = {
    class = "etude.Metric",
    methods = require("etude.metric").Metric,
    sample = etude.metrics.Accuracy,
    internal = "add_sums schema",
  },
  clipping = { methods = etude.algorithms.GradientClipping, only = "clip" },
}

---@param body function
---@param name string
---@return fun(): etude.Schema
local function local_of(body, name)
  return function()
    return probe.upvalue(body, name)
  end
end

---@param module string
---@param field string
---@return fun(): etude.Schema
local function field_of(module, field)
  return function()
    return require(module)[field]
  end
end

---The schemas that are neither a class's `schema` nor the one that a function itself refers to.
---@type table<string, fun(): etude.Schema>
surface.SCHEMAS = {
  ["etude.Trainer"] = field_of("etude.trainer.options", "TRAINER"),
  ["etude.data.LabelledText"] = function()
    local like = etude.option.table({
      doc = "Another such data set, whose tokenizer, columns, task, length and classes are taken.",
    })
    local init = surface.OBJECTS.labelled.methods.init
    return tables.merge(probe.upvalue(init, "SCHEMA"), { like = like })
  end,
  ["etude.functional.apply_gradient_clipping"] = just(etude.algorithms.GradientClipping.schema),
  ["etude.functional.augmix_image"] = just(etude.data.transform_options("AugMix")),
  ["etude.functional.randaugment_image"] = just(etude.data.transform_options("RandAugment")),
  ["etude.functional.smooth_labels"] = function()
    return { smoothing = probe.upvalue(etude.functional.smooth_labels, "SMOOTHING") }
  end,
  ["etude.hub.has"] = function()
    return { revision = probe.upvalue(etude.hub.file, "OPTIONS").revision }
  end,
  ["etude.hub.model"] = local_of(require("etude.pretrained").load, "OPTIONS"),
  ["etude.models.from_pretrained"] = local_of(require("etude.pretrained").load, "OPTIONS"),
  ["etude.surgery.replay"] = just({}),
  ["etude.save_model"] = field_of("etude.serving.contents", "OPTIONS"),
  ["loader:batches"] = local_of(etude.data.Loader.batches, "START_SCHEMA"),
  ["queue:loader"] = function()
    return probe.upvalue(
      probe.upvalue(require("etude.embedding.queue").loader, "QueueLoader").init,
      "SCHEMA"
    )
  end,
  ["state:load_state_dict"] = local_of(
    require("etude.trainer.snapshot").restore,
    "RESTORE_OPTIONS"
  ),
  ["trainer:eval"] = field_of("etude.trainer.options", "EVAL"),
  ["trainer:fit"] = field_of("etude.trainer.options", "FIT"),
  ["trainer:predict"] = field_of("etude.trainer.options", "PREDICT"),
}

local parallelism = require("etude.trainer.options").parallelism

---Options that are tables with a schema of their own, by the name that takes them.
---@type table<string, table<string, fun(): etude.Schema>>
surface.INNER_SCHEMAS = {
  ["etude.Trainer"] = {
    parallelism_config = local_of(parallelism, "PARALLELISM"),
    ["parallelism_config.fsdp"] = local_of(parallelism, "FSDP"),
  },
  ["etude.data.Streaming"] = {
    ["streams[]"] = local_of(require("etude.data.streaming.streams").open, "SCHEMA"),
  },
  ["etude.loggers.WandB"] = { init_kwargs = local_of(etude.loggers.WandB.setup, "INIT_SCHEMA") },
}

---@param optimizer any A class.
---@return etude.Schema
function surface.optimizer_schema(optimizer)
  local groups = probe.upvalue(require("etude.optim.optimizer").init, "GROUPS")
  return tables.merge(optimizer.schema, { groups = groups })
end

return surface
