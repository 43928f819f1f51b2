---Models: modules that take a batch, and know their loss and their metrics.
local class = require("etude.class")
local errors = require("etude.errors")
local etude = require("etude")
local native = require("etude.native")
local tables = require("etude.tables")
local nn, option = etude.nn, etude.option

local model = {}

---@alias etude.Batch table<string, any>

---A loss is a scope, so that what it computes on the way can be fused and can live in the arena.
---@param defined table
---@param key string
---@param value any
local function scope_the_loss(defined, key, value)
  if key == "loss" and type(value) == "function" then
    local loss = value
    value = native.keeping_caller(function(...)
      return etude.scope(loss, ...)
    end)
  end
  rawset(defined, key, value)
end

---@class etude.Model: etude.Module
---@field metrics? etude.Metrics For both training and evaluation, unless `get_metrics` is replaced.
---@field classes? string[] The names of the labels, from label 0.
---@field preprocessing? table How a raw input becomes a batch.
---@field tokenizer? any For predicting from text, and generating it.
---@field max_length? integer The most tokens that it takes at once.
---@field family? string With `options`, what `etude.models` makes it from.
---@field options? table Those that its family was given.
---@field example? fun(self: etude.Model): etude.Batch A batch of one made-up sample.
---Yours to define: replaces `forward` in evaluation.
---@field eval_forward? fun(self: etude.Model, batch: etude.Batch): any
---@field loss fun(self: etude.Model, outputs: any, batch: etude.Batch): etude.Tensor Yours to define. It is a scope.
local Model = class.new("Model", nn.Module, scope_the_loss)
model.Model = Model

---Gives `metrics`, unless you replace it.
---@param is_train boolean
---@return etude.Metrics
function Model:get_metrics(is_train) -- luacheck: no unused args
  return self.metrics or {}
end

---A method that is loaded when first called. It is a table, since a field may hide only those, and
---models have had fields of these names.
---@param module string
---@return any
local function served_by(module)
  return setmetatable({}, {
    __call = native.keeping_caller(function(_, ...)
      return require(module)(...)
    end),
  })
end

Model.generate = served_by("etude.serving.generate")
Model.predict = served_by("etude.serving.predict")

---Defines a class of model, which needs `forward(batch)` and `loss(outputs, batch)`.
---@param name string
---@param parent? any Another class to derive from.
---@return any
function model.define(name, parent)
  if parent ~= nil and not class.derives_from(parent, Model) then
    errors.fail("%s must derive from a class of model, but got %s", name, errors.describe(parent))
  end
  return nn.module(name, parent or Model)
end

---A field of a batch, or an error that lists the fields that it has.
---@param batch etude.Batch
---@param name string
---@return any
function model.batch_field(batch, name)
  if type(batch) ~= "table" then
    errors.fail("a model takes a batch, such as { input = x }, but got %s", errors.describe(batch))
  end
  if batch[name] == nil then
    errors.unknown("the batch", "field", name, tables.sorted_keys(batch))
  end
  return batch[name]
end

local MODULE = option.custom("a module", function(value)
  return nn.is_instance(value, nn.Module) and value or nil
end, { required = true })

---@param doc string
---@return etude.Option
local function metrics_option(doc)
  return option.custom("a metric, a list of them, or a table of them by name", function(value)
    if type(value) == "table" then
      return getmetatable(value) and { value } or value
    end
  end, { doc = doc })
end

local SUPERVISED_OPTIONS = {
  loss_fn = option.custom("a function or a module", function(value)
    return (type(value) == "function" or nn.is_instance(value, nn.Module)) and value or nil
  end, { doc = "Takes the outputs and the target." }),
  train_metrics = metrics_option("What is measured in training."),
  val_metrics = metrics_option("What is measured in evaluation."),
}

---A module from `batch.input` to something that is compared with `batch.target`.
---@class etude.Supervised: etude.Model
---@field _defaults fun(): table
---@overload fun(x: any): any
local Supervised = model.define("Supervised")

---@param module etude.Module
---@param options? table
function Supervised:init(module, options)
  self.module = option.check(self.class_name, "its first argument", MODULE, module)
  options = option.resolve(self.class_name, SUPERVISED_OPTIONS, options)
  local defaults = self._defaults()
  self.loss_fn = options.loss_fn or defaults.loss_fn
  self.train_metrics = options.train_metrics or defaults.train_metrics
  self.val_metrics = options.val_metrics or defaults.val_metrics
end

---@param batch etude.Batch
---@return any
function Supervised:forward(batch)
  return self.module(model.batch_field(batch, "input"))
end

---@param outputs any
---@param batch etude.Batch
---@return etude.Tensor
function Supervised:loss(outputs, batch)
  return self.loss_fn(outputs, model.batch_field(batch, "target"))
end

---@param is_train boolean
---@return etude.Metrics
function Supervised:get_metrics(is_train)
  return is_train and self.train_metrics or self.val_metrics
end

model.Classifier = model.define("Classifier", Supervised)

---@return table
function model.Classifier._defaults()
  return {
    loss_fn = etude.cross_entropy,
    train_metrics = { etude.metrics.Accuracy() },
    val_metrics = { etude.metrics.Accuracy(), etude.metrics.CrossEntropy() },
  }
end

model.Regressor = model.define("Regressor", Supervised)

---@return table
function model.Regressor._defaults()
  return {
    loss_fn = etude.mse_loss,
    train_metrics = {},
    val_metrics = { etude.metrics.MeanSquaredError() },
  }
end

return model
