local etude = require("etude")
local text = require("etude.logging.text")

local option = etude.option

---@param value any
---@return any
local function accept_stream(value)
  local is_file = io.type(value) == "file"
    or type(value) == "table" and type(value.write) == "function"
  return (is_file or value == "stderr" or value == "stdout") and value or nil
end

---Prints the latest values at an interval, and after each evaluation.
---@class etude.loggers.Console: etude.Listener
---@overload fun(options?: { log_interval?: etude.TimeLike|function, stream?: string|file* }): etude.loggers.Console
local Console = etude.callback("Console", {
  log_interval = option.interval({
    default = "1ba",
    doc = "How often to print. The first batch always is.",
  }),
  stream = option.custom("'stderr', 'stdout' or an open file", accept_stream, {
    default = "stderr",
    doc = "Where to print.",
  }),
})

function Console:setup()
  self._values, self._hyperparameters = {}, {}
end

---@param heading string
---@param prefix string
---@param given table<string, any>
function Console:_print(heading, prefix, given)
  local lines, values = text.names(given)
  if #lines == 0 then
    return
  end
  for index, name in ipairs(lines) do
    local value = values[name]
    local shown = math.type(value) == "float" and ("%.6g"):format(value):gsub("[^%w+-]+", ".")
      or text.of(value)
    lines[index] = "\t" .. text.one_line(("%s%s: %s"):format(prefix, name, shown)) .. "\n"
  end

  local stream = self.options.stream
  stream = type(stream) == "string" and io[stream] or stream
  local ran, written, problem =
    pcall(stream.write, stream, text.one_line(heading) .. ":\n" .. table.concat(lines))
  if ran and io.type(stream) and written then
    written, problem = stream:flush()
  end
  if (not ran or problem) and not self._has_warned then
    self._has_warned = true
    etude.warn("Console logger: cannot print: %s", problem or written)
  end
end

---@param metrics table<string, any>
function Console:log_metrics(metrics)
  local values = self._eval_values or self._values
  for name, value in pairs(metrics) do
    values[name] = value
  end
end

---@param values table<string, any>
function Console:log_hyperparameters(values)
  for name, value in pairs(values) do
    self._hyperparameters[name] = value
  end
end

---@param name string
---@param content string
function Console:log_text(name, content)
  self:log_metrics({ [name] = content })
end

---@param given etude.LoggedTable
function Console:log_table(given)
  self:log_metrics({ [given.name or "Table"] = { columns = given.columns, data = given.rows } })
end

---@param state etude.State
---@return string
local function place(state)
  local now, duration, length = state.timestamp, state.max_duration, state.train_dataloader_len
  if duration.unit == "ba" then
    return ("[batch=%d/%d]"):format(now.batch, duration.value)
  elseif now.batch_in_epoch == 0 then
    return ("[epoch=%d][batch=%d]"):format(now.epoch, now.batch)
  end
  return ("[epoch=%d][batch=%d%s]"):format(
    now.epoch + 1,
    now.batch_in_epoch,
    length and "/" .. length or ""
  )
end

---@param state etude.State
function Console:_print_training(state)
  self:_print(place(state), "Train ", self._values)
  self._values, self._has_printed = {}, true
end

function Console:fit_start()
  self:_print("Config", "", self._hyperparameters)
  self._hyperparameters, self._eval_values = {}, nil
end

---@param state etude.State
function Console:batch_end(state)
  if self.options.log_interval:is_due(state) or not self._has_printed then
    self:_print_training(state)
  end
end

Console.epoch_end = Console.batch_end
Console.iteration_end = Console.batch_end

---@param state etude.State
function Console:fit_end(state)
  self:_print_training(state)
end

function Console:eval_start()
  self._eval_values = {}
end

---@param state etude.State
function Console:eval_end(state)
  local heading = ("[Eval batch=%d] on %s"):format(state.timestamp.batch, state.dataloader_label)
  self:_print(heading, "Eval ", self._eval_values or {})
  self._eval_values = nil
end

return Console
