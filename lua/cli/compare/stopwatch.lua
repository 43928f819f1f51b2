---Adds up wall and CPU time over the spans that count.
local class = require("etude.class")
local etude = require("etude")
local on_close = require("etude.on_close")

---@class etude.cli.Stopwatch: etude.Object
---@field seconds number
---@field cpu_seconds number Of all threads.
---@field pauses integer How many are in force. It runs when there are none.
---@overload fun(): etude.cli.Stopwatch
local Stopwatch = class.new("Stopwatch")

---It starts out paused.
function Stopwatch:init()
  self.seconds, self.cpu_seconds, self.pauses = 0, 0, 1
end

---@param pauses integer
function Stopwatch:set_pauses(pauses)
  local now, cpu_now = etude.now(), os.clock()
  if self.pauses == 0 then
    self.seconds = self.seconds + now - self.mark
    self.cpu_seconds = self.cpu_seconds + cpu_now - self.cpu_mark
  end
  self.pauses, self.mark, self.cpu_mark = pauses, now, cpu_now
end

function Stopwatch:pause()
  self:set_pauses(self.pauses + 1)
end

function Stopwatch:resume()
  self:set_pauses(self.pauses - 1)
end

---Runs or stands until the result is closed, even by an error.
---@param is_running boolean
---@return table
function Stopwatch:span(is_running)
  local before = self.pauses
  self:set_pauses(is_running and 0 or before + 1)
  return on_close(function()
    self:set_pauses(before)
  end)
end

return Stopwatch
