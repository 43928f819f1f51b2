---Spans in Chrome's trace format, which Perfetto and chrome://tracing open.
local text = require("etude.logging.text")

local trace = {}

local MICROSECONDS = 1e6
local PROCESS, THREAD = 0, 0

---@class etude.ProfiledBatch
---@field spans etude.Span[]
---@field memory table<string, integer> In bytes, at its end.

---@param batches etude.ProfiledBatch[]
---@param run_name string
---@param origin number The moment, by etude.now(), that the trace calls 0.
---@return string
function trace.encode(batches, run_name, origin)
  local lines = {}

  ---@param event table
  local function add(event)
    event.pid, event.tid = PROCESS, THREAD
    lines[#lines + 1] = text.json(event)
  end

  ---Eighths of a microsecond add up exactly, so rounding never lets a span outlast its parent.
  ---@param seconds number
  ---@return number
  local function stamp(seconds)
    return math.floor((seconds - origin) * MICROSECONDS * 8) / 8
  end

  add({ ph = "M", name = "process_name", args = { name = run_name } })
  add({ ph = "M", name = "thread_name", args = { name = "training loop" } })
  for _, batch in ipairs(batches) do
    for _, span in ipairs(batch.spans) do
      add({
        ph = "X",
        cat = span.category,
        name = span.name,
        ts = stamp(span.start),
        dur = stamp(span.finish) - stamp(span.start),
        args = span.args,
      })
    end
    add({ ph = "C", name = "memory", ts = stamp(batch.spans[1].finish), args = batch.memory })
  end
  return "[\n" .. table.concat(lines, ",\n") .. "\n]\n"
end

return trace
