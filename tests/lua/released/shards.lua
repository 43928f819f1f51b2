-- One sample with a column of each kind that MDSWriter writes.
local etude = require("etude")

local picture = etude.tensor({ { { 0, 100 }, { 200, 255 } } }, "uint8")

return {
  columns = {
    count = "int",
    small = "uint16",
    share = "float32",
    text = "str",
    blob = "bytes",
    digits = "str_int",
    notes = "json",
    matrix = "ndarray",
    pair = "ndarray:float16:2",
    raw = "pil",
    packed = "png",
    pictures = "list[png]",
  },
  sample = {
    count = -7,
    small = 65535,
    share = 0.25,
    text = "caf\u{E9}",
    blob = "\0\xFF",
    digits = 12,
    notes = { tags = { "a", "b" } },
    matrix = etude.tensor({ { 1.5, 2 }, { 3, 4 } }),
    pair = etude.tensor({ 0.5, -2 }, "float16"),
    raw = picture,
    packed = picture,
    pictures = { picture, picture },
  },
}
