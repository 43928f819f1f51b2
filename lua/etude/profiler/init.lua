---The profiler: times chosen batches, and writes their traces and a table of where the time went.
local Recording = require("etude.profiler.recording")
local Totals = require("etude.profiler.summary")
local errors = require("etude.errors")
local etude = require("etude")
local native = require("etude.native")
local option = require("etude.option")
local schedule = require("etude.profiler.schedule")
local tables = require("etude.tables")
local text = require("etude.logging.text")
local trace = require("etude.profiler.trace")

local SUMMARY_FILE = "summary.txt"

---@param value any
---@return string|false|nil
local function as_folder(value)
  if
    value == false
    or type(value) == "string" and value ~= "" and not value:gsub("{run_name}", ""):find("[{}\0]")
  then
    return value
  end
end

local OPTIONS = tables.merge(schedule.OPTIONS, {
  folder = option.custom("a path, in which only {run_name} is filled in, or false", as_folder, {
    default = "{run_name}/traces",
    doc = "Where the traces and the summary go. With false, nothing is written.",
  }),
})

---A profiled batch lasts from one before_dataloader to the next, so it holds each listener once.
---@class etude.Profiler: etude.Listener
---@field private _totals etude.ProfileTotals
---@field private _unsaved etude.ProfiledBatch[]
---@field private _recording? etude.Recording Of the batch that is being timed.
---@field private _action etude.ProfilerAction For that batch.
---@field private _completed? { epoch: integer, batch: integer } The clock, once it has ended.
---@field private _pairs table<string, etude.Span> The spans that a later event will end.
---@field private _file string For the unsaved batches.
---@field private _loaded? etude.Timestamp
---@field private _run_name string
---@field private _origin number
---@overload fun(options?: table): etude.Profiler
local Profiler = etude.callback("Profiler", OPTIONS)

function Profiler:setup()
  self._totals, self._unsaved, self._pairs, self._origin = Totals.new(), {}, {}, etude.now()
end

---Times what follows, until the result is closed: `local _ <close> = profiler:span("user", "x")`.
---@param category string
---@param name string
---@return etude.Span? span Nil outside the profiled batches.
function Profiler:span(category, name)
  if type(category) ~= "string" or type(name) ~= "string" then
    errors.fail(
      "span needs a category and a name, but got %s and %s",
      errors.describe(category),
      errors.describe(name)
    )
  end
  if not self._recording or self._pairs.eval then
    return nil
  elseif category == "trainer" and name == "fetch" then
    return self._recording:begin("data", "waiting for a batch")
  end
  return self._recording:begin(category, name)
end

---All the batches profiled so far. Printing it shows a table.
---@return etude.Profile
function Profiler:summary()
  return self._totals:profile()
end

---A trace that cannot be written is no reason to lose a run.
---@private
function Profiler:_save()
  local batches, folder = self._unsaved, self.options.folder
  self._unsaved = {}
  if not batches[1] or not folder then
    return
  end
  folder = folder:gsub("{run_name}", { ["{run_name}"] = text.file_name(self._run_name) })
  local written, problem = pcall(function()
    native.write_whole_file(
      folder .. "/" .. self._file,
      trace.encode(batches, self._run_name, self._origin)
    )
    native.write_whole_file(folder .. "/" .. SUMMARY_FILE, tostring(self:summary()) .. "\n")
  end)
  if not written then
    etude.warn("the profiler's trace is lost: %s", problem)
  end
end

---A batch that did not reach its end, such as the empty fetch that ends an epoch, is left out.
---@private
function Profiler:_finish_batch()
  local recording, completed = self._recording, self._completed
  if not recording then
    return
  end
  self._recording, self._completed, self._pairs = nil, nil, {}
  recording:finish(recording.spans[1])
  if not completed or self._action == "warmup" then
    return
  end

  local stats = etude.stats()
  local memory = { arena = stats.arena_bytes, pool = stats.pool_bytes }
  recording.spans[1].args = completed
  self._totals:add_batch(recording.spans)
  self._unsaved[#self._unsaved + 1] = { spans = recording.spans, memory = memory }
  self._file = ("ep%d-ba%d-rank%d.json"):format(completed.epoch, completed.batch, etude.dist.rank())
  if recording.dropped > 0 then
    etude.warn("the profile of batch %d lacks %d operators", completed.batch, recording.dropped)
  end
  if self._action == "active_and_save" then
    self:_save()
  end
end

---@private
---@param name string
---@param category? string
function Profiler:_begin_pair(name, category)
  if self._recording and not self._pairs.eval then
    self._pairs[name] = self._recording:begin(category or "event", "event/" .. name)
  end
end

---@private
---@param name string
function Profiler:_end_pair(name)
  if self._pairs[name] then
    self._recording:finish(self._pairs[name])
    self._pairs[name] = nil
  end
end

for _, name in ipairs({ "forward", "loss", "backward" }) do
  Profiler["before_" .. name] = function(self)
    self:_begin_pair(name)
  end
  Profiler["after_" .. name] = function(self)
    self:_end_pair(name)
  end
end

---In the epoch that a run resumes in, the schedule counts from there.
---@param state etude.State
function Profiler:after_load(state)
  self._loaded = state.timestamp
end

---@param state etude.State
function Profiler:before_dataloader(state)
  self:_finish_batch()
  local timestamp, loaded = state.timestamp, self._loaded
  local done_before = loaded and loaded.epoch == timestamp.epoch and loaded.batch_in_epoch or 0
  self._action = schedule.action(self.options, timestamp.batch_in_epoch - done_before)
  if self._action ~= "skip" then
    self._run_name, self._recording = state.run_name, Recording.start()
    self:_begin_pair("dataloader")
  end
end

function Profiler:after_dataloader()
  self:_end_pair("dataloader")
end

function Profiler:before_train_batch()
  self:_end_pair("update") -- a batch may be replayed
  self:_begin_pair("train_batch")
end

function Profiler:after_train_batch()
  self:_end_pair("train_batch")
  self:_begin_pair("update")
end

---@param state etude.State
function Profiler:batch_end(state)
  if self._recording then
    self:_end_pair("update")
    local timestamp = state.timestamp
    self._completed = { epoch = timestamp.epoch, batch = timestamp.batch }
  end
end

---An evaluation may be far longer than a batch, so it is one span with nothing inside.
function Profiler:eval_start()
  if self._recording then
    self:_begin_pair("eval", "evaluation")
    native.time_launches(false)
  end
end

function Profiler:eval_end()
  if self._recording then
    self:_end_pair("eval")
    native.time_launches(true)
  end
end

function Profiler:close()
  self:_finish_batch()
  self:_save()
end

Profiler.epoch_end, Profiler.fit_end = Profiler.close, Profiler.close

---After an error, the last fit's batch is still open.
Profiler.fit_start = Profiler.close

return Profiler
