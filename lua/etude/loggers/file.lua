local destination = require("etude.logging.destination")
local native = require("etude.native")
local options = require("etude.logging.options")
local text = require("etude.logging.text")

local number = native.log_number

local labels = text.remembered(function(name)
  return text.one_line(name) .. ": "
end)

---Writes a line of text for each value.
---@class etude.loggers.File: etude.Destination
---@overload fun(options?: { filename?: string, flush_interval?: integer, overwrite?: boolean }): etude.loggers.File
local File = destination.define("File", options.of_file("{run_name}/logs-rank{rank}.txt"))

---@param saved? table
function File:_open(saved)
  local header = ("[run]: %s\n"):format(text.one_line(self._state.run_name))
  self:_open_file(self.options.filename, header, saved)
end

---@param prefix string
---@param given table
---@return string
local function any_lines(prefix, given)
  local lines, values = text.names(given)
  for index, name in ipairs(lines) do
    lines[index] = prefix .. labels[name] .. text.one_line(text.of(values[name])) .. "\n"
  end
  return table.concat(lines)
end

---@param prefix string
---@param values table
function File:_write(prefix, values)
  self._file:append(native.log_join(values, labels, prefix, "\n") or any_lines(prefix, values))
end

---@param metrics table<string, any>
---@param step? integer
function File:log_metrics(metrics, step)
  step = self:_step(step)
  self:_write("[metric][batch=" .. number(step) .. "]: ", metrics)
  self._file:pace(step)
end

---@param values table<string, any>
function File:_write_hyperparameters(values)
  self:_write("[hyperparameter]: ", values)
end

---@param name string
---@param content string
---@param step? integer
function File:log_text(name, content, step)
  self:_write(("[text][batch=%d]: "):format(self:_step(step)), { [name] = content })
end

---@param given etude.LoggedTable
function File:log_table(given)
  local content = { columns = given.columns, data = given.rows }
  self:_write(
    ("[table][batch=%d]: "):format(self:_step(given.step)),
    { [given.name or "Table"] = content }
  )
end

return File
