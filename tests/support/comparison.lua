-- A folder with a tiny recipe for `etude compare`. Its clock and its accuracy are made up, so that
-- every figure can be worked out by hand.
local command = require("support.command")
local dir = require("pl.dir")
local native = require("etude.native")

local comparison = {}

-- It has 40 batches of 1 s, or of 0.5 s with fast=true. An evaluation takes 1000 s.
local RECIPE = [[
local etude = require("etude")
local fast = arg[1] == "fast=true"
os.execute("echo >> started") -- another program's files are not diverted

local clock = 0
function etude.now() return clock end
local ACCURACY = fast and { [10] = 0.7, [20] = 0.9, [40] = 0.95 }
  or { [10] = 0.6, [20] = 0.7, [40] = 0.8 }
local made_up = {
  batch_end = function() clock = clock + (fast and 0.5 or 1) end,
  eval_end = function(_, state)
    clock = clock + 1000
    local luck = state.seed == 0 and -0.01 or 0.01
    local metrics = state.eval_metrics[state.dataloader_label]
    metrics.accuracy = (ACCURACY[state.timestamp.batch] or 0) + luck
  end,
}

local samples = { input = etude.randn({ 16, 4 }), target = etude.randint(0, 3, { 16 }) }
local loader = etude.data.Loader(etude.data.tensors(samples), { batch_size = 2 })
local options = {
  model = etude.Classifier(etude.nn.Linear(4, 3)),
  train_dataloader = loader,
  eval_dataloader = loader,
  max_duration = "40ba",
  callbacks = { made_up },
}
%s
local trainer = etude.Trainer(options)
trainer:fit()
%s
]]

comparison.BOTH = { "train.lua", "train.lua", "fast=true" }

local Project = {}
Project.__index = Project

function Project:__close()
  self.folder:remove()
end

-- Runs `etude compare` on the two settings of train.lua, with these options in one string.
function Project:compare(options, recipes)
  local words = { "compare", table.unpack(recipes or comparison.BOTH) }
  for word in options:gmatch("%S+") do
    words[#words + 1] = word
  end
  return command.run(words, { cwd = self.folder.path })
end

-- The same, where it must succeed.
function Project:table(options, recipes)
  local status, stdout, stderr = self:compare(options, recipes)
  assert(status == 0, stderr)
  return stdout, stderr
end

-- How many runs have started since this was last asked.
function Project:started()
  local path = self.folder.path .. "/started"
  local file <close> = io.open(path)
  os.remove(path)
  return file and #file:read("a") or 0
end

-- A column of runs.csv, as text.
function Project:column(name)
  local records <close> = native.open_records(self.folder.path .. "/comparison/runs.csv")
  local column, cells = records:find(name), {}
  for row in records.next, records do
    cells[#cells + 1] = row[column]
  end
  return cells
end

function Project:results()
  return dir.getfiles(self.folder.path .. "/comparison/results")
end

-- The recipe runs the Lua in `before` ahead of making its Trainer, and that in `after` at its end.
function comparison.project(before, after)
  local folder = command.temporary_folder()
  folder:write("train.lua", RECIPE:format(before or "", after or ""))
  return setmetatable({ folder = folder }, Project)
end

return comparison
