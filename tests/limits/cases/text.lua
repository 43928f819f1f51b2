local etude = require("etude")
local inputs = require("limits.support.inputs")

local function read_lines()
  local options =
    { tokenizer = etude.Tokenizer.bytes(), cache = "cache", text = "text", target = "label" }
  assert(#etude.data.LabelledText("lines.jsonl", options) == 1)
end

return {
  heading = "Tables and text",
  {
    what = "Columns of a CSV or TSV file",
    limit = 65536,
    says = "more than the limit of 65536 columns",
    at_limit = "long",
    files = function(columns, folder)
      local rows = { inputs.numbered(columns, "c#"), inputs.numbered(columns, "#.5") }
      folder:write("table.csv", ("%s\n%s\n%s\n"):format(rows[1], rows[2], rows[2]))
    end,
    try = function(columns)
      local first = etude.data.Table("table.csv", { target = "c1" })
      assert(etude.data.Table("table.csv", { like = first }).features == columns - 1)
    end,
  },
  {
    what = "Line of CSV, JSON Lines, or text that is read by lines",
    limit = 64 << 20,
    says = "line 1 is longer than the limit of 64 MiB",
    at_limit = "long",
    mib = 512,
    files = function(bytes, folder)
      folder:write("lines.jsonl", inputs.padded('{"text":"a","label":"b"}', bytes))
    end,
    try = read_lines,
  },
  {
    what = "JSON values on a line",
    limit = 1 << 23,
    says = "it has 8388609 values, and the limit is 8388608",
    at_limit = false,
    files = function(values, folder)
      folder:write("lines.jsonl", inputs.filled('{"text":"a","label":"b","more":FILL}', values))
    end,
    try = read_lines,
  },
  {
    what = "a line cannot be nested without end",
    says = "it is nested more than 2048 deep",
    files = function(_, folder)
      folder:write("lines.jsonl", ('{"a":'):rep(100000))
    end,
    try = read_lines,
  },
  {
    what = "a label of a million spaces is none",
    files = function(_, folder)
      local line = '{"text":"a","label":"%s"}\n'
      folder:write("lines.jsonl", line:format("b") .. line:format((" "):rep(1000000)))
    end,
    try = read_lines,
  },
  {
    what = "a column's name may be a word of a million letters",
    files = function(_, folder)
      folder:write("texts.csv", ("a"):rep(1000000) .. ",label\none,x\ntwo,y\n")
    end,
    try = function()
      local options = { tokenizer = etude.Tokenizer.bytes(), cache = "cache" }
      assert(#etude.data.LabelledText("texts.csv", options) == 2)
    end,
  },
}
