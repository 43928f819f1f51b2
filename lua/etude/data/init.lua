---The module `etude.data`: data sets, and the loader that joins their samples into batches.
local lazy = require("etude.lazy")
local from = lazy.from

---@class etude.data
---@field Loader etude.Loader
---@field tensors fun(fields: table<string, etude.Tensor>): etude.Dataset
---@field idx fun(images_path: string, labels_path: string, options?: table): etude.Dataset
---@field mnist fun(split: "train"|"test", options?: string|etude.MnistOptions): etude.Dataset
---@field fashion_mnist fun(split: "train"|"test", options?: string|etude.MnistOptions): etude.Dataset
---@field ImageFolder fun(folder: string, options?: table): any
---@field ImagePairs fun(images: string, masks: string, options?: table): any
---@field cifar10 fun(split: "train"|"test", options?: string|table): any
---@field cifar100 fun(split: "train"|"test", options?: string|table): any
---@field transforms table<string, fun(...: any): any>
---@field read_image fun(path: string, options?: table): etude.Tensor
---@field transform_image fun(image: etude.Tensor, transform: any, mask?: etude.Tensor): etude.Tensor, etude.Tensor?
---@field transform_options fun(name: string): etude.Schema
---@field read_mask fun(path: string): etude.Tensor
---@field Text fun(paths: string|string[], options: table): any
---@field LabelledText fun(path: string, options: table): any
---@field train_tokenizer fun(paths: string|string[], options: table): etude.Tokenizer
---@field Table fun(path: string, options: table): any
---@field Streaming etude.Streaming
---@field MDSWriter etude.MDSWriter
---@field map fun(dataset: etude.Dataset, change: fun(sample: table): table): etude.MappedDataset
---@field null lightuserdata Stands for JSON's null.
local data = lazy.table("etude.data", {}, {
  ImageFolder = from("etude.data.images", "ImageFolder"),
  ImagePairs = from("etude.data.images", "ImagePairs"),
  LabelledText = from("etude.data.labelled_text"),
  Loader = from("etude.data.loader"),
  MDSWriter = from("etude.data.mds.writer"),
  Streaming = from("etude.data.streaming"),
  Table = from("etude.data.table"),
  Text = from("etude.data.text"),
  cifar10 = from("etude.data.cifar", "cifar10"),
  cifar100 = from("etude.data.cifar", "cifar100"),
  fashion_mnist = from("etude.data.mnist", "fashion_mnist"),
  idx = from("etude.data.source", "idx"),
  map = from("etude.data.dataset", "map"),
  mnist = from("etude.data.mnist", "mnist"),
  null = from("etude.data.mds.json", "null"),
  read_image = from("etude.data.images", "read_image"),
  read_mask = from("etude.data.images", "read_mask"),
  tensors = from("etude.data.tensors"),
  train_tokenizer = from("etude.data.text.train_tokenizer"),
  transform_image = from("etude.data.images", "transform_image"),
  transform_options = from("etude.data.chain", "schema_of"),
  transforms = from("etude.data.transforms"),
})

return data
