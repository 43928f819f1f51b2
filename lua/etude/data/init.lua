---The module `etude.data`: data sets, and the loader that joins their samples into batches.
local lazy = require("etude.lazy")
local from = lazy.from

---@class etude.data
---@field Loader etude.Loader
---A data set whose sample `i` is row `i` of each tensor.
---@field tensors fun(fields: table<string, etude.Tensor>): etude.Dataset
---@field idx fun(images_path: string, labels_path: string, options?: table): etude.Dataset
---The published IDX files, downloaded if need be. A string in place of the options is the `folder`.
---@field mnist fun(split: "train"|"test", options?: string|etude.MnistOptions): etude.Dataset
---The published IDX files, downloaded if need be. A string in place of the options is the `folder`.
---@field fashion_mnist fun(split: "train"|"test", options?: string|etude.MnistOptions): etude.Dataset
---@field ImageFolder fun(folder: string, options?: table): any
---@field ImagePairs fun(images: string, masks: string, options?: table): any
---Reads the unpacked binary version, which is not downloaded for you. A string in place of the
---options is the `folder`.
---@field cifar10 fun(split: "train"|"test", options?: string|table): any
---@field cifar100 fun(split: "train"|"test", options?: string|table): any As `cifar10`, with the fine labels.
---@field transforms table<string, fun(...: any): any>
---@field read_image fun(path: string, options?: table): etude.Tensor One image, as float32 [C, H, W].
---Does to a float32 image from 0 to 1 what a data set would do to its file. It draws as Etude's
---random functions do.
---@field transform_image fun(image: etude.Tensor, transform: any, mask?: etude.Tensor): etude.Tensor, etude.Tensor?
---A transform's schema, for an algorithm that has the same options.
---@field transform_options fun(name: string): etude.Schema
---@field read_mask fun(path: string): etude.Tensor One mask, as int64 [H, W].
---Rows of tokens for a language model, from text or JSON Lines.
---@field Text fun(paths: string|string[], options: table): any
---Texts with a class or a score each, from CSV, TSV or JSON Lines.
---@field LabelledText fun(path: string, options: table): any
---Learns byte-level BPE from the documents that `Text` would read.
---@field train_tokenizer fun(paths: string|string[], options: table): etude.Tokenizer
---@field Table fun(path: string, options: table): any The rows of a CSV or TSV file, as features and a target.
---@field Streaming etude.Streaming An MDS data set, whose shards are fetched as they are needed.
---@field MDSWriter etude.MDSWriter Writes an MDS data set.
---A data set whose samples are `change(sample)`, from one of your own.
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
