---The `logger` that listeners get. It passes values on to all of the run's loggers.
local class = require("etude.class")
local errors = require("etude.errors")
local listener = require("etude.listener")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

local TEXT = option.string({ required = true })

local IMAGE_OPTIONS = {
  name = option.string({ default = "Images", doc = "Its key." }),
  step = option.integer({ doc = "By default the count of batches." }),
  channels_last = option.boolean({ default = false, doc = "The shape is [N, H, W, C] instead." }),
  masks = option.table({ doc = "Tensors of class numbers, by name." }),
}

local TABLE_OPTIONS = {
  name = option.string({ default = "Table", doc = "Its key." }),
  step = option.integer({ doc = "By default the count of batches." }),
  columns = option.list({ required = true, doc = "Their names." }),
  rows = option.list({ required = true, doc = "Lists of cells." }),
}

---@class etude.Logger: etude.Object
---@field has_metric_readers boolean Whether computing values to log is worth anything.
---@overload fun(destinations: table[], loop: etude.Loop): etude.Logger
local Logger = class.new("Logger")

---@param destinations table[]
---@param loop etude.Loop
function Logger:init(destinations, loop)
  self.destinations, self.loop, self.failed = destinations, loop, {}
  self.has_metric_readers = false
  for _, destination in ipairs(destinations) do
    self.has_metric_readers = self.has_metric_readers or destination.log_metrics ~= nil
  end
end

---A logger that fails is reported once and then left out: it never ends a run.
---@param method string
---@param ... any
function Logger:_send(method, ...)
  for _, destination in ipairs(self.destinations) do
    if destination[method] and not self.failed[destination] then
      local succeeded, problem = pcall(destination[method], destination, ...)
      if not succeeded then
        self.failed[destination] = true
        errors.warn(
          "%s failed, and gets nothing more: %s",
          listener.name_of(destination),
          tostring(problem)
        )
      end
    end
  end
end

---@param method string
---@param values any
local function check_named(method, values)
  if type(values) ~= "table" then
    errors.fail("%s needs a table of values by name, but got %s", method, errors.describe(values))
  end
end

---The values with their tensors read. It is the same table if there are none.
---@param values table<string, any>
---@return table<string, any>
local function read(values)
  local plain = values
  for name, value in pairs(values) do
    if type(name) ~= "string" then
      errors.fail("a logged value needs a name, but got %s", errors.describe(name))
    end
    if type(value) == "userdata" and native.functions.is_tensor(value) then
      plain = plain == values and tables.merge(values) or plain
      plain[name] = value:numel() == 1 and value:item() or value:totable()
    end
  end
  return plain
end

---@param step? integer
---@return integer
function Logger:_step(step)
  return step or (select(3, self.loop:position()))
end

---Logs values by name.
---@param metrics table<string, any> Tensors are read, if anyone listens.
---@param step? integer The count of batches by default.
function Logger:log_metrics(metrics, step)
  check_named("log_metrics", metrics)
  if self.has_metric_readers then
    self:_send("log_metrics", read(metrics), self:_step(step))
  end
end

---Logs settings by name.
---@param hyperparameters table<string, any>
function Logger:log_hyperparameters(hyperparameters)
  check_named("log_hyperparameters", hyperparameters)
  self:_send("log_hyperparameters", read(hyperparameters))
end

---Logs images, perhaps with masks.
---@param images etude.Tensor Of shape [N, C, H, W] or [C, H, W]: bytes, or floats from 0 to 1.
---@param options? { name?: string, step?: integer, channels_last?: boolean, masks?: table }
function Logger:log_images(images, options)
  options = option.resolve("log_images", IMAGE_OPTIONS, options)
  if not native.functions.is_tensor(images) or images:dim() < 2 or images:dim() > 4 then
    errors.fail(
      "log_images needs a tensor of shape [N, C, H, W], but got %s",
      errors.describe(images)
    )
  end
  options.step = self:_step(options.step)
  images = native.is_sharded(images) and native.gathered(images) or images -- by all ranks
  self:_send("log_images", images, options)
end

---Logs a text.
---@param name string
---@param text string
---@param step? integer
function Logger:log_text(name, text, step)
  self:_send(
    "log_text",
    option.check("log_text", "a name", TEXT, name),
    option.check("log_text", "a text", TEXT, text),
    self:_step(step)
  )
end

---Logs a table.
---@param options { name?: string, columns: string[], rows: any[][], step?: integer }
function Logger:log_table(options)
  options = option.resolve("log_table", TABLE_OPTIONS, options)
  options.step = self:_step(options.step)
  self:_send("log_table", options)
end

---Hands a file to the loggers that keep files.
---@param path string
---@param name? string What to call it there.
function Logger:upload_file(path, name)
  path = option.check("upload_file", "a path", TEXT, path)
  self:_send("upload_file", path, name or path:match("[^/]*$"))
end

return Logger
