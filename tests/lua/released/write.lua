-- Usage: etude run tests/lua/released/write.lua FOLDER
--
-- Writes a small file of each format, and what this build makes of them, for files_spec.lua. Run it
-- when a format gains a version, into a new folder beside it. An earlier folder is never written again.
local path = require("pl.path")

local here = path.dirname(path.abspath(arg[0]))
package.path = ("%s/../../?.lua;%s"):format(here, package.path)
local command = require("support.command")
local etude = require("etude")
local kinds = require("lua.released.models")
local shards = require("lua.released.shards")
require("support.suite").command = path.abspath(arg[-1])

local folder = path.abspath((assert(arg[1], "name the folder")))
assert(path.mkdir(folder))
local scratch <close> = command.temporary_folder()

local function run(cwd, expected_status, ...)
  require("pl.dir").makepath(cwd)
  local status, _, stderr = command.run({ ... }, { cwd = cwd })
  assert(status == expected_status and (status == 0 or stderr:find("planned failure")), stderr)
end

local recipe = here .. "/full_run.lua"
run(folder .. "/run", 1, "run", recipe, "4")
run(folder .. "/sharded", 1, "run", "-n", "2", recipe, "sharded", "5")
assert(os.remove(folder .. "/run/saves/.lock") and os.remove(folder .. "/sharded/saves/.lock"))
run(scratch.path, 0, "run", recipe)
etude.save(etude.load(scratch.path .. "/final.safetensors"), folder .. "/final.safetensors")

local answers = {}
for name, kind in pairs(kinds) do
  etude.seed(0)
  kind.save(folder .. "/" .. name, scratch.path)
  local load = name == "transformers" and etude.models.from_pretrained or etude.load_model
  answers[name] = kind.answer(load(folder .. "/" .. name), scratch.path)
end
etude.save(answers, folder .. "/answers.safetensors")

for _, compression in ipairs({ "none", "zstd" }) do
  local writer <close> = etude.data.MDSWriter({
    out = folder .. "/mds_" .. compression,
    columns = shards.columns,
    compression = compression ~= "none" and compression or nil,
    metadata = { classes = { "a", "b" } },
  })
  writer:write(shards.sample)
end
scratch:write("rows.csv", "size,kind\n1,a\n3,b\n")
run(
  scratch.path,
  0,
  "convert",
  "table",
  "rows.csv",
  "--target",
  "kind",
  "-o",
  folder .. "/mds_table"
)

local comparison =
  { "compared.lua", "1ba", "compared.lua", "2ba", "--lengths", "1", "--seeds", "1" }
run(here, 0, "compare", "--threads", "1", "-o", folder .. "/comparison", table.unpack(comparison))
for _, unread in ipairs({ "logs", "plot.svg", "runs.csv", ".lock" }) do
  assert(command.execute({ "rm", "-rf", folder .. "/comparison/" .. unread }) == 0)
end
