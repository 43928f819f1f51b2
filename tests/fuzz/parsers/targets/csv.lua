-- The one part is a table as people save it.
local data = require("etude").data
local files = require("fuzz.parsers.files")
local native = require("etude.native")

local target = {}

function target.seeds()
  local plain = 'size,city,kind\n1.5,Oslo,a\n2,"Rome, ""old""",b\nNA,Oslo,a\n4e1,Oslo,b\n'
  return {
    { plain },
    { native.compress(plain, "gz") },
    { "\xFF\xFE" .. plain:gsub(",", "\t"):gsub('".-"\t', "Rome\t"):gsub(".", "%0\0") },
    { "sep=;\r\nPrices;;\r\n\r\nshare;caf\xE9;cost\r\n5%;x;1.234,5 \x80\r\n7%;x;(2,5)\r\n" },
    { "\xEF\xBB\xBF1|2.5|0\r3|\u{2212}4|1\r5|6|0\r" },
  }
end

function target.read(contents)
  local path = files.write("rows.csv", contents)
  local rows = data.Table(path, { target = -1 })
  files.read_samples(rows)
  files.read_samples(data.Table(path, { like = rows }))
end

return target
