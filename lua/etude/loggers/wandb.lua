local LogFile = require("etude.logging.log_file")
local destination = require("etude.logging.destination")
local disk = require("etude.disk")
local etude = require("etude")
local images = require("etude.logging.images")
local native = require("etude.native")
local options = require("etude.logging.options")
local records = require("etude.logging.wandb_records")
local tables = require("etude.tables")
local text = require("etude.logging.text")
local variable = require("etude.variable")

local option, number, NON_FINITE = etude.option, native.log_number, records.NON_FINITE

local MEDIA_SECONDS, COPY_SECONDS = 5, 60

local INIT_SCHEMA = {
  dir = option.string({ doc = "Holds the folder wandb. By default WANDB_DIR, or here." }),
  id = option.string({ doc = "The run's id. By default, a new one." }),
  job_type = option.string({ doc = "The kind of run." }),
  notes = option.string({ doc = "A description." }),
  config = option.table({ default = {}, doc = "Hyperparameters to start with." }),
}

---Writes an offline run of Weights & Biases, for `wandb sync` to upload.
---@class etude.loggers.WandB: etude.Destination
---@field run_id string
---@field run_dir string
---@field _row? { step: integer, values: table<string, string> } Not written yet; the values are JSON.
---@field _copying string[] The names of the artifacts that are being copied.
---@overload fun(options?: table): etude.loggers.WandB
local WandB = destination.define("WandB", {
  project = option.string({ doc = "By default, the variable WANDB_PROJECT." }),
  entity = option.string({ doc = "By default, the variable WANDB_ENTITY." }),
  group = option.string({ doc = "Runs of one group are shown together." }),
  name = option.string({ doc = "By default, the Trainer's run_name." }),
  tags = options.strings("Labels for the run."),
  log_artifacts = option.boolean({
    default = false,
    doc = "Keep a copy of each checkpoint, to upload.",
  }),
  init_kwargs = option.table({ default = {}, doc = "dir, id, job_type, notes and config." }),
  overwrite = options.overwrite,
  rank_zero_only = options.rank_zero_only,
})

function WandB:setup()
  self.super.setup(self)
  self._details = option.resolve("WandB's init_kwargs", INIT_SCHEMA, self.options.init_kwargs)
  if self.options.log_artifacts then
    native.log_md5("") -- without OpenSSL, say so now
  end
end

---@param record string
function WandB:_write(record)
  self._goes_further = false
  self._file:append(records.framed(record, self._file.bytes))
end

---Draws on no generator of random numbers, since a logger must not change the run.
---@return string
local function new_id()
  local noise = ("%s %s %p"):format(number(native.log_date()), number(etude.now()), {})
  return ("%08x%08x"):format(native.log_crc32(noise), native.log_crc32c(noise))
end

---@param saved? table
function WandB:_open(saved)
  local given, details = self.options, self._details
  self.run_dir = (disk.unless_empty(details.dir) or variable("WANDB_DIR") or ".")
    .. self:_path("/wandb/offline-run-{run_name}")
  self._file = LogFile(
    self,
    { path = self.run_dir .. "/run-etude.wandb", header = records.HEADER },
    saved and saved.bytes
  )
  self._media, self._copies = native.open_attachments(), native.open_attachments()
  self.run_id = saved and saved.run_id or details.id or new_id()
  self._attached, self._copying = saved and saved.attached or 0, {}
  self._row = saved
    and saved.row
    and { step = saved.row.step, values = tables.merge(saved.row.values) }
  self._goes_further = self._file.resumed and self._file.found_bytes > self._file.bytes
  if self._file.resumed then
    return
  end

  self:_write(records.run(tables.merge(details, {
    id = self.run_id,
    project = given.project or variable("WANDB_PROJECT"),
    entity = given.entity or variable("WANDB_ENTITY"),
    group = given.group,
    name = given.name or self._state.run_name,
    tags = given.tags,
  })))
  self:_write_hyperparameters(details.config)
end

---@param given table<string, any>
function WandB:_write_hyperparameters(given)
  local written = {}
  for name, value in pairs((select(2, text.names(given)))) do
    written[name] = text.json(value, NON_FINITE)
  end
  self:_write(records.config(written))
end

---@param metrics table<string, any>
---@param step? integer
function WandB:log_metrics(metrics, step)
  step, self._goes_further = self:_step(step), false
  local row = self._row
  if row and step < row.step then
    self:_warn(
      "order",
      "steps must not go back, so values for step %d after %d are dropped",
      step,
      row.step
    )
    return
  elseif not row or step > row.step then
    if row then
      self:_write(records.history(row.step, row.values))
    end
    row = {
      step = step,
      values = { _runtime = number(self:_seconds(step)), _timestamp = number(native.log_date()) },
    }
    self._row = row
  end

  local values = row.values
  for name, value in pairs(metrics) do
    local is_finite = type(value) == "number" and value - value == 0
    values[type(name) == "string" and name or text.of(name)] = is_finite and number(value)
      or text.json(value, NON_FINITE)
  end
  values._step = number(step)
  if self._copying[1] then
    self:_record_artifacts(0)
  end
end

---@param name string
---@param content string
---@param step? integer
function WandB:log_text(name, content, step)
  self:log_metrics({ [name] = content }, step)
end

---Files are numbered, so that no name of the user's becomes a path.
---@param pattern string
---@param content string
---@return string path
function WandB:_store(pattern, content)
  self._attached = self._attached + 1
  local path = pattern:format(self._attached)
  self:_check_media(0)
  if self._media:post("store", self.run_dir .. "/files/" .. path .. "\0" .. content) then
    self:_write(records.file(path))
  else
    self:_warn("media", "images and tables cannot be written fast enough, and some are dropped")
  end
  return path
end

---@param seconds number
function WandB:_check_media(seconds)
  if self._media:flush(seconds) then
    for reply in (self._media:take_replies() or ""):gmatch("[^\n]+") do
      if reply ~= "ok" then
        self:_warn("media", "%s", reply)
      end
    end
  end
end

---@param given etude.Tensor
---@param settings? etude.ImageOptions
function WandB:log_images(given, settings)
  settings = settings or {}
  for _, gallery in ipairs(images.galleries(given, settings)) do
    local paths, first = {}, gallery.pictures[1]
    for index, picture in ipairs(gallery.pictures) do
      paths[index] = self:_store("media/images/%d.png", picture.png)
    end
    local value =
      { _type = "images/separated", format = "png", width = first.width, height = first.height }
    value.count, value.filenames = #paths, paths
    self:log_metrics({ [gallery.name] = value }, settings.step)
  end
end

---@param given etude.LoggedTable
function WandB:log_table(given)
  local content = text.json({ columns = given.columns, data = given.rows })
  local value =
    { _type = "table-file", ncols = #given.columns, nrows = #given.rows, size = #content }
  value.path = self:_store("media/table/%d.table.json", content)
  self:log_metrics({ [given.name or "Table"] = value }, given.step)
end

---It is copied, since a checkpoint may be gone by the time of the upload.
---@param path string
---@param name? string
function WandB:upload_file(path, name)
  if self.options.log_artifacts then
    self._attached = self._attached + 1
    if
      self._copies:post(
        "copy",
        ("%s/artifacts/%d"):format(self.run_dir, self._attached) .. "\0" .. path
      )
    then
      table.insert(self._copying, name or path:match("[^/]*$"))
    end
  end
end

---@param seconds number
function WandB:_record_artifacts(seconds)
  if not (self._copying[1] and self._copies:flush(seconds)) then
    return
  end
  for reply in (self._copies:take_replies() or ""):gmatch("[^\n]+") do
    local name = table.remove(self._copying, 1)
    local bytes, md5, path = reply:match("^ok (%d+) (%x+) (.+)$")
    if bytes then
      self:_write(
        records.artifact(
          self.run_id,
          { name = name, path = path, bytes = tonumber(bytes, 10), md5 = md5 }
        )
      )
    else
      self:_warn("artifact", "%s", reply)
    end
  end
end

---The step's row may still grow, so it goes into the checkpoint instead of the file.
---@return table
function WandB:_position()
  self:_check_media(MEDIA_SECONDS)
  self:_record_artifacts(0)
  local row = self._row and { step = self._row.step, values = tables.merge(self._row.values) }
  return { bytes = self._file:sync(), run_id = self.run_id, attached = self._attached, row = row }
end

function WandB:_flush()
  self:_check_media(MEDIA_SECONDS)
  self._file:flush()
end

function WandB:_close()
  self:_record_artifacts(COPY_SECONDS)
  if self._copying[1] then
    self:_warn("artifact", "copying %s took too long, so it is no artifact", self._copying[1])
  end
  if not self._goes_further then -- or else this is a finished run, and the file has all of it
    if self._row then
      self:_write(records.history(self._row.step, self._row.values))
    end
    self:_write(records.exit(self._is_fitting and 1 or 0))
  end
  self._file:close()
  self._media:close(0)
  self._copies:close(0)
end

return WandB
