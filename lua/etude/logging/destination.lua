---What the loggers that write somewhere share. Until after_load nobody knows whether the run will
---resume, so they open then, and what is logged before that waits.
local LogFile = require("etude.logging.log_file")
local class = require("etude.class")
local etude = require("etude")
local exchange = require("etude.dist.exchange")
local tables = require("etude.tables")
local text = require("etude.logging.text")

local destination = {}

local GATED = { "log_metrics", "log_images", "log_text", "log_table", "upload_file" }

---@class etude.LoggedTable
---@field name? string
---@field columns string[]
---@field rows any[][]
---@field step? integer

---A subclass defines `_open`. Unless that makes a `_file`, it also has its own `_position`, `_flush`
---and `_close`.
---@class etude.Destination: etude.Listener
---@field _open fun(self: any, saved?: table) `saved` is what `_position` gave, if the run resumes.
---@field _file etude.LogFile
---@field _write_hyperparameters? fun(self: any, values: table<string, any>) Those that have changed.
---@field _state etude.State
---@field _is_open boolean
---@field _is_fitting boolean It stays true if the fit fails.
---@field _early? fun()[] The calls that came before after_load.
---@field _saved? table
---@field _run_name string
---@field _hyperparameters table<string, string> As last written, in JSON.
---@field _finalizer? table
---@field _timed_step? integer
---@field _timed_seconds number
---@field _warned table<string, boolean>
local Destination = etude.callback("Destination")

function Destination:setup()
  self._early, self._hyperparameters, self._warned = {}, {}, {}
end

---@param state etude.State
function Destination:init(state)
  self:close()
  self._state, self._saved, self._early = state, nil, self._early or {}
  if self.options.rank_zero_only == false and not exchange.is_alone() then
    self:_warn("ranks", "only rank 0 logs, in spite of rank_zero_only = false")
  end
end

function Destination:_start()
  local saved = self._saved
  self._hyperparameters, self._timed_step = tables.merge(saved and saved.hyperparameters or {}), nil
  self:_open(saved and saved.position)
  self._is_open, self._run_name = true, self._state.run_name
  if self._file and not self._file.resumed then
    self._hyperparameters = {}
  end
  -- Lua finalizes in reverse order of making, so this runs while the outboxes are still open.
  self._finalizer = setmetatable({}, {
    __gc = function(finalizer)
      if self._finalizer == finalizer then
        self:close()
      end
    end,
  })
end

function Destination:after_load()
  local early = self._early or {}
  self:_start()
  self._early = nil
  for _, call in ipairs(early) do
    call()
  end
end

---@return table
function Destination:state_dict()
  if not self._is_open then
    return self._saved or {}
  end
  return {
    run_name = self._run_name,
    position = self:_position(),
    hyperparameters = tables.merge(self._hyperparameters),
  }
end

---A run that starts from another run's checkpoint has a log of its own.
---@param saved table
function Destination:load_state_dict(saved)
  if saved.position and saved.run_name ~= self._state.run_name then
    return
  end
  local was_open = self._is_open
  self:close()
  self._saved = saved.position and saved or nil
  if was_open then
    self:_start()
  end
end

---@param values table<string, any>
function Destination:log_hyperparameters(values)
  if self._early then
    values = tables.merge(values)
    table.insert(self._early, function()
      self:log_hyperparameters(values)
    end)
  end
  if not (self._is_open and self._write_hyperparameters) then
    return
  end

  local changed = {}
  for name, value in pairs((select(2, text.names(values)))) do
    local written = text.json(value)
    if self._hyperparameters[name] ~= written then
      self._hyperparameters[name], changed[name] = written, value
    end
  end
  if next(changed) then
    self:_write_hyperparameters(changed)
  end
end

function Destination:fit_start()
  self._is_fitting = true
end

function Destination:fit_end()
  self._is_fitting = false
  self:flush()
end

---Waits, with a deadline, until all that has been logged can be read.
function Destination:flush()
  if self._is_open then
    self:_flush()
  end
end

Destination.eval_standalone_end = Destination.flush
Destination.predict_end = Destination.flush

function Destination:close()
  if self._is_open then
    self._saved = self:state_dict()
    self._is_open, self._finalizer = false, nil
    self:_close()
  end
end

---Makes what is written safe, and says how far that is.
---@return table
function Destination:_position()
  return { bytes = self._file:sync() }
end

function Destination:_flush()
  self._file:flush()
end

function Destination:_close()
  self._file:close()
end

---Warns, unless it has done so on this topic already.
---@param topic string
---@param format string
---@param ... any
function Destination:_warn(topic, format, ...)
  if not self._warned[topic] then
    self._warned[topic] = true
    etude.warn("%s", text.one_line(self.class_name .. " logger: " .. format:format(...)))
  end
end

---@param step? number
---@return integer
function Destination:_step(step)
  return step and math.tointeger(step // 1) or self._state.timestamp.batch
end

---The seconds of training so far. Reading the clock is dear, so it is done once for each step.
---@param step integer
---@return number
function Destination:_seconds(step)
  if step ~= self._timed_step then
    self._timed_step, self._timed_seconds =
      step, (self._state.timestamp.total_wct * 1e6 + 0.5) // 1 / 1e6
  end
  return self._timed_seconds
end

---Fills in {run_name} and {rank}.
---@param pattern string
---@return string
function Destination:_path(pattern)
  return (
    pattern:gsub("{([a-z_]+)}", { run_name = text.file_name(self._state.run_name), rank = "0" })
  )
end

---An `_open` for a log that is only appended to.
---@param pattern string Of its path.
---@param header string
---@param saved? table
function Destination:_open_file(pattern, header, saved)
  self.filename = self:_path(pattern)
  self._file = LogFile(self, { path = self.filename, header = header }, saved and saved.bytes)
end

---@param method function
---@return function
local function gated(method)
  return function(self, ...)
    if self._is_open then
      return method(self, ...)
    elseif self._early then
      local arguments = table.pack(...)
      table.insert(self._early, function()
        if not self._saved then -- or else the run logged it when it first started
          method(self, table.unpack(arguments, 1, arguments.n))
        end
      end)
    end
  end
end

---A new class of logger. Its `log_` methods run only while it is open.
---@param name string
---@param schema etude.Schema
---@return any
function destination.define(name, schema)
  local defined = class.new(name, Destination, function(holder, key, value)
    for _, method in ipairs(GATED) do
      value = key == method and gated(value) or value
    end
    rawset(holder, key, value)
  end)
  defined.schema = schema
  return defined
end

return destination
