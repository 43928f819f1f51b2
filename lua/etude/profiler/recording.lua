---The spans of one batch. They nest: an operator lies within whatever made the tape run.
local native = require("etude.native")

local now = native.functions.now

---@class etude.Span
---@field category string
---@field name string
---@field start number In seconds, as etude.now() counts them.
---@field finish? number
---@field inner number The seconds that belong to the spans within it.
---@field args? table<string, any> Shown in the trace.
---@field package recording? etude.Recording
local Span = {}
Span.__index = Span

---@class etude.Recording
---@field spans etude.Span[] In the order in which they began. The first is the whole batch.
---@field open etude.Span[] From the outermost to the innermost.
---@field dropped integer Launches that there was no room for.
local Recording = {}
Recording.__index = Recording

---Launches since the last call ran while the innermost span was open.
---@private
function Recording:take_launches()
  local launches, dropped = native.take_launches()
  local parent = self.open[#self.open]
  self.dropped = self.dropped + dropped
  for _, launch in ipairs(launches) do
    parent.inner = parent.inner + launch.finish - launch.start
    self.spans[#self.spans + 1] = {
      category = "operator",
      name = table.concat(launch.operators, " + "),
      start = launch.start,
      finish = launch.finish,
      inner = 0,
      args = launch.result and { result = launch.result },
    }
  end
end

---@param category string
---@param name string
---@return etude.Span
function Recording:begin(category, name)
  if self.open[1] then
    self:take_launches()
  end
  local span = { category = category, name = name, inner = 0, recording = self, start = now() }
  self.spans[#self.spans + 1], self.open[#self.open + 1] = span, span
  return setmetatable(span, Span)
end

---Ends the span, and any within it that are still open.
---@param span etude.Span
function Recording:finish(span)
  if span.finish then
    return
  end
  local finish = now()
  self:take_launches()
  repeat
    local innermost = table.remove(self.open)
    local parent = self.open[#self.open]
    innermost.finish = finish
    if parent then
      parent.inner = parent.inner + finish - innermost.start
    end
  until innermost == span
  if not self.open[1] then
    native.time_launches(false)
  end
end

function Span:__close()
  self.recording:finish(self)
end

---Starts a batch, and the timing of launches. Finishing its first span stops both.
---@return etude.Recording
function Recording.start()
  local recording = setmetatable({ spans = {}, open = {}, dropped = 0 }, Recording)
  native.take_launches()
  native.time_launches(true)
  recording:begin("event", "event/batch")
  return recording
end

return Recording
