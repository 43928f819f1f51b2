-- Parts: the header, and the elements. Without elements, the first part is the whole file.
local etude = require("etude")
local files = require("fuzz.parsers.files")

local target = {}

function target.seeds()
  etude.save({
    weight = etude.ones({ 2, 3 }),
    half = etude.ones({ 2 }, "bfloat16"),
    mask = etude.ones({ 3 }, "bool"),
    count = etude.tensor(7, "int64"),
    none = etude.zeros({ 0, 2 }),
  }, "seed")
  local sealed = '{"__metadata__":{"etude.crc32":"00000000","note":"a"},'
    .. '"a":{"dtype":"F16","shape":[2],"data_offsets":[0,4]}}'
  return { { files.split_safetensors("seed") }, { files.read("seed"), "" }, { sealed, "abcd" } }
end

function target.read(header, elements)
  files.write("file", elements == "" and header or files.join_safetensors(header, elements))
  for _, tensor in pairs(etude.load("file")) do
    tensor:float():sum():item()
  end
end

return target
