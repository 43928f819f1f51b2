-- The one part is a time.
local Time = require("etude").Time
local files = require("fuzz.parsers.files")

local target = {}

function target.seeds()
  return { { "10ep" }, { "3e4tok" }, { "0.25dur" }, { "1000ba" }, { "1h20m40s" }, { "2iter" } }
end

function target.read(text)
  local time = Time(text)
  local again = Time.convert(tostring(time))
  files.promise(again and again == time, "a time reads as it is written")
end

return target
