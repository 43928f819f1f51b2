local destination = require("etude.logging.destination")
local native = require("etude.native")
local options = require("etude.logging.options")
local text = require("etude.logging.text")

local HEADER = '{"format":"etude-log","version":1,"run_name":%s}\n'

local number = native.log_number

local labels = text.remembered(function(name)
  return text.quoted(name) .. ":"
end)

---Writes a line of JSON for each call, which is what `etude report` reads.
---@class etude.loggers.JSONLines: etude.Destination
---@overload fun(options?: table): etude.loggers.JSONLines
local JSONLines = destination.define("JSONLines", options.of_file("{run_name}/metrics.jsonl"))

---@param saved? table
function JSONLines:_open(saved)
  local header = HEADER:format(text.quoted(self._state.run_name))
  self:_open_file(self.options.filename, header, saved)
end

---@param values table
---@return string
local function members(values)
  local joined = native.log_join(values, labels, "", ",")
  return joined and joined:sub(1, -2) or text.json(select(2, text.names(values))):sub(2, -2)
end

---@param metrics table<string, any>
---@param step? integer
function JSONLines:log_metrics(metrics, step)
  step = self:_step(step)
  local place = '{"step":' .. number(step) .. ',"time":' .. number(self:_seconds(step))
  self._file:append(place .. ',"metrics":{' .. members(metrics) .. "}}\n")
  self._file:pace(step)
end

---@param values table<string, any>
function JSONLines:_write_hyperparameters(values)
  self._file:append('{"hyperparameters":{' .. members(values) .. "}}\n")
end

return JSONLines
