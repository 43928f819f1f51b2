---The module `etude.data`: data sets, and the loader that joins their samples into batches.
local lazy = require("etude.lazy")

---@class etude.data
---@field Loader etude.Loader
---@field tensors fun(fields: table<string, etude.Tensor>): etude.Dataset
---@field idx fun(images_path: string, labels_path: string): etude.Dataset
---@field mnist fun(split: "train"|"test", options?: string|etude.MnistOptions): etude.Dataset
---@field fashion_mnist fun(split: "train"|"test", options?: string|etude.MnistOptions): etude.Dataset
local data = lazy.table("etude.data", {}, {
  Loader = function()
    return (require("etude.data.loader"))
  end,
  tensors = function()
    return (require("etude.data.tensors"))
  end,
  idx = function()
    return require("etude.data.source").idx
  end,
  mnist = function()
    return require("etude.data.mnist").mnist
  end,
  fashion_mnist = function()
    return require("etude.data.mnist").fashion_mnist
  end,
})

return data
