local destination = require("etude.logging.destination")
local events = require("etude.logging.events")
local images = require("etude.logging.images")
local options = require("etude.logging.options")
local text = require("etude.logging.text")

---Writes an event file for TensorBoard: scalars, images, text and tables.
---@class etude.loggers.Tensorboard: etude.Destination
---@overload fun(options?: table): etude.loggers.Tensorboard
local Tensorboard = destination.define("Tensorboard", {
  log_dir = options.path("tensorboard_logs", "The run gets a folder of its own in this one."),
  flush_interval = options.flush_interval,
  overwrite = options.overwrite,
  rank_zero_only = options.rank_zero_only,
})

---@param saved? table
function Tensorboard:_open(saved)
  local pattern = self.options.log_dir .. "/{run_name}/events.out.tfevents.etude"
  self:_open_file(pattern, events.HEADER, saved)
end

---TensorBoard shows text as Markdown, in which an indented block is shown as it is.
---@param value any
---@return string
local function verbatim(value)
  return "    " .. text.of(value):gsub("\r\n?", "\n"):gsub("\n", "\n    ")
end

---@param cells any[]
---@param count integer
---@return string
local function table_row(cells, count)
  local written = {}
  for index = 1, count do
    local cell = cells[index] == nil and "" or text.one_line(text.of(cells[index]))
    written[index] = cell:gsub("[\\`*_%[%]<>&|]", function(mark)
      return ("&#%d;"):format(mark:byte())
    end)
  end
  return "| " .. table.concat(written, " | ") .. " |"
end

---@param metrics table<string, any>
---@return string[]
local function any_values(metrics)
  local parts, values = text.names(metrics)
  for index, name in ipairs(parts) do
    local value = values[name]
    if type(value) == "number" then
      parts[index] = events.scalar(name, value)
    elseif type(value) == "boolean" then
      parts[index] = events.scalar(name, value and 1 or 0)
    else
      parts[index] = events.markdown(name .. "/text", verbatim(value))
    end
  end
  return parts
end

---@param metrics table<string, any> Those that are neither numbers nor booleans become text.
---@param step? integer
function Tensorboard:log_metrics(metrics, step)
  step = self:_step(step)
  self._file:append(
    events.summary(step, events.scalars(metrics) or table.concat(any_values(metrics)))
  )
  self._file:pace(step)
end

---@param name string
---@param markdown string
---@param step? integer
function Tensorboard:_write_markdown(name, markdown, step)
  self._file:append(events.summary(self:_step(step), events.markdown(name, markdown)))
end

---@param name string
---@param content string
---@param step? integer
function Tensorboard:log_text(name, content, step)
  self:_write_markdown(text.of(name), verbatim(content), step)
end

---@param given etude.LoggedTable
function Tensorboard:log_table(given)
  local count = #given.columns
  local lines = { table_row(given.columns, count), ("| --- "):rep(count) .. "|" }
  for _, row in ipairs(given.rows) do
    lines[#lines + 1] = table_row(row, count)
  end
  self:_write_markdown(text.of(given.name or "Table"), table.concat(lines, "\n"), given.step)
end

---@param values table<string, any>
function Tensorboard:_write_hyperparameters(values)
  local rows = {}
  for index, name in ipairs((text.names(values))) do
    rows[index] = { name, values[name] }
  end
  self:log_table({ name = "hyperparameters", columns = { "name", "value" }, rows = rows })
end

---@param given etude.Tensor
---@param settings? etude.ImageOptions
function Tensorboard:log_images(given, settings)
  settings = settings or {}
  local parts = {}
  for _, gallery in ipairs(images.galleries(given, settings)) do
    for index, picture in ipairs(gallery.pictures) do
      local name = #gallery.pictures == 1 and gallery.name or ("%s/%d"):format(gallery.name, index)
      parts[#parts + 1] = events.image(name, picture)
    end
  end
  self._file:append(events.summary(self:_step(settings.step), table.concat(parts)))
end

return Tensorboard
