---The files of one published model, all from the same commit.
local Config = require("etude.pretrained.config")
local class = require("etude.class")
local errors = require("etude.errors")
local hub = require("etude.hub")
local option = require("etude.option")
local tables = require("etude.tables")

local WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
local PICKLES = { "pytorch_model.bin", "pytorch_model.bin.index.json" }
local VOCABULARIES = { "tokenizer.json", "vocab.txt", "vocab.json" }

---@class etude.pretrained.Source: etude.Object
---@field name string
---@field revision? string
---@field folder string Where its files are, once they have been fetched.
---@field config etude.pretrained.Config
---@overload fun(name: string, revision?: string): etude.pretrained.Source
local Source = class.new("Source")

---@param name string
---@param revision? string
function Source:init(name, revision)
  local path = hub.file(name, "config.json", { revision = revision }) --[[@as string]]
  self.name, self.folder, self.config = name, path:match("^(.*)/"), Config.read(path)
  self.revision = not hub.is_folder(name) and self.folder:match("[^/]*$") or nil
end

---@param file string
---@return string
function Source:path(file)
  return hub.file(self.name, file, { revision = self.revision }) --[[@as string]]
end

---@param file string
---@return string?
function Source:find(file)
  return hub.file(self.name, file, { revision = self.revision, optional = true })
end

---@return string[] paths Of one safetensors file, or of its shards.
function Source:weight_files()
  local whole = self:find(WEIGHTS)
  local index = not whole and self:find(INDEX)
  if not index then
    for _, pickle in ipairs(whole and {} or PICKLES) do
      if hub.has(self.name, pickle, { revision = self.revision }) then
        errors.fail(
          "'%s' has its weights only in %s, a pickle, which can run code and is not read; "
            .. "load it in Python and call save_pretrained, which writes %s",
          self.name,
          pickle,
          WEIGHTS
        )
      end
    end
    return { whole or self:path(WEIGHTS) }
  end

  local shard_of, shards = Config.read(index):section("weight_map"), {}
  for tensor in pairs(shard_of.values) do
    shards[shard_of:get(tensor, option.string())] = true
  end
  local paths = {}
  for position, shard in ipairs(tables.sorted_keys(shards)) do
    paths[position] = self:path(shard)
  end
  return paths
end

---@return etude.Tokenizer?
function Source:tokenizer()
  for _, file in ipairs(VOCABULARIES) do
    if self:find(file) then
      return require("etude.tokenizer").from_pretrained(self.name, { revision = self.revision })
    end
  end
end

return Source
