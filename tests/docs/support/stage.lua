-- A folder in which examples run as they are written. It has the checkout's `scripts` and
-- `build/etude`, an offline hub, and every bucket on a server on loopback.
local command = require("support.command")
local dir = require("pl.dir")
local etude = require("etude")
local lfs = require("lfs")
local ranks = require("lua.dist.support.ranks")
local recipes = require("support.image_recipes")
local sets = require("lua.streaming.support.sets")
local suite = require("support.suite")
local tables = require("etude.tables")
local tiny = require("lua.pretrained.support.tiny")
local tokenizers = require("support.small_tokenizers")

local COMMIT = ("0"):rep(40)
local T = etude.data.transforms

local Stage = {}
Stage.__index = Stage

function Stage:__close()
  self.server:__close()
  self.folder:remove()
end

function Stage:write(name, text)
  return self.folder:write(name, text)
end

function Stage:read(name)
  return self.folder:read(name)
end

-- Returns the output of a program, which must succeed. `origin` names it in the error.
function Stage:execute(words, origin)
  local status, stdout, stderr = command.execute(words, { cwd = self.path, env = self.env })
  if status ~= 0 then
    error(("%s gave %d:\n%s%s"):format(origin or words[1], status, stdout, stderr), 0)
  end
  return stdout
end

function Stage:shell(line, origin)
  return self:execute({ "bash", "-e", "-o", "pipefail", "-c", line }, origin or line)
end

-- Writes `count` images of each of two classes.
function Stage:photos(name, count)
  recipes.write_class(self.folder, name .. "/daisy", 1, count)
  recipes.write_class(self.folder, name .. "/rose", 2, count)
end

local function with_preprocessing(model)
  local transforms = { T.Resize(32), T.CenterCrop(32), T.Normalize(0.5, 0.25) }
  model.preprocessing = { kind = "image", channels = 3, transforms = transforms }
  return model
end

local MODELS = {}

function MODELS.vit()
  return with_preprocessing(tiny.fresh("vit", { qkv_bias = true }))
end

function MODELS.resnet()
  return with_preprocessing(tiny.fresh("resnet", { initializers = {} }))
end

function MODELS.bert(stage)
  local model = tiny.fresh("bert", { vocab_size = 12, max_position_embeddings = 128 })
  model.tokenizer = tokenizers.bert(stage.folder)
  return model
end

function MODELS.gpt2(stage)
  local model = tiny.fresh("gpt2", { n_positions = 128 })
  model.tokenizer = etude.Tokenizer.train({ stage:write("words.txt", "Hello world") }, {
    vocab_size = 260,
    special_tokens = { "<|endoftext|>" },
  })
  return model
end

function Stage:model(family)
  return MODELS[family](self)
end

-- Puts a small model of the family into the hub's cache, under a published model's name.
function Stage:publish(name, family)
  local entry = "hub/models--" .. name:gsub("/", "--")
  self:write(entry .. "/refs/main", COMMIT)
  local snapshot = ("%s/%s/snapshots/%s"):format(self.path, entry, COMMIT)
  etude.export(snapshot, self:model(family), { format = "transformers" })
end

-- `local stage <close> = new_stage()`
return function()
  local folder, server = command.temporary_folder(), sets.serve()
  local stage = setmetatable({ folder = folder, path = folder.path, server = server }, Stage)
  stage.env = tables.merge(tables.merge(server.env, ranks.env), {
    PATH = ("%s/build:%s"):format(folder.path, os.getenv("PATH")),
    ETUDE_THREADS = "1",
    HF_HUB_CACHE = folder.path .. "/hub",
    HF_HUB_OFFLINE = "1",
    SLACK_WEBHOOK_URL = server.url .. "/slack",
    no_proxy = "127.0.0.1",
  })
  assert(dir.makepath(folder.path .. "/build"))
  assert(lfs.link(suite.command, folder.path .. "/build/etude", true))
  assert(lfs.link(suite.root .. "/scripts", folder.path .. "/scripts", true))
  return stage
end
