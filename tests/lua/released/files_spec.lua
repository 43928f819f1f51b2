-- Each folder here that is named after a version holds what that version wrote, with write.lua.
local command = require("support.command")
local dir = require("pl.dir")
local etude = require("etude")
local kinds = require("lua.released.models")
local path = require("pl.path")
local ranks = require("lua.dist.support.ranks")
local sets = require("lua.streaming.support.sets")
local shards = require("lua.released.shards")
local suite = require("support.suite")

local HERE = suite.root .. "/tests/lua/released"
local has_readers = suite.with_images and suite.with_tokenizers and sets.has_codecs
local it = suite.it_if(has_readers, "needs every optional library")

local function assert_close(expected, got, name)
  assert.are.same(expected:shape(), got:shape(), name)
  assert.near(0, (expected:float() - got:float()):abs():max():item(), 1e-4, name)
end

local function plain(value)
  if etude.is_tensor(value) then
    return { value:dtype(), value:totable() }
  elseif type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = plain(item)
  end
  return copy
end

local function column_of(csv, number)
  local cells = {}
  for line in csv:gmatch("\n([^\n]+)") do
    cells[#cells + 1] = require("pl.utils").split(line, ",")[number]
  end
  return table.concat(cells, " ")
end

local releases = dir.getdirectories(HERE)
table.sort(releases)
for _, release in ipairs(releases) do
  if path.basename(release):find("^%d") then
    describe("what version " .. path.basename(release) .. " wrote", function()
      local function copy_of(name)
        local scratch = command.temporary_folder()
        local source = ("%s/%s/."):format(release, name)
        assert.are.equal(0, (command.execute({ "cp", "-r", source, scratch.path })))
        return scratch
      end

      -- The run was saved at batch 3, and failed a little later.
      local function resume(scratch, ...)
        local status, stdout, stderr = command.run(
          { "run", ... },
          { cwd = scratch.path, env = ranks.env }
        )
        assert.are.same({ 0, "from batch 3\n", "" }, { status, stdout, stderr })
        local weights = etude.load(scratch.path .. "/final.safetensors")
        for name, expected in pairs(etude.load(release .. "/final.safetensors")) do
          assert_close(expected, weights[name], name)
        end
      end

      it("resumes to the weights that it would have reached, and goes on with each log", function()
        local scratch <close> = copy_of("run")
        resume(scratch, HERE .. "/full_run.lua")
        assert.are.equal("0 1 2 3 4 5 6", column_of(scratch:read("run/metrics.csv"), 1))
        for _, file in ipairs(dir.getallfiles(release .. "/run")) do
          local grown = scratch.path .. file:sub(#(release .. "/run") + 1)
          local is_log = not file:find("%.safetensors$")
          assert.is_true(not is_log or path.getsize(grown) > path.getsize(file), file)
        end
      end)

      it("resumes from the parts of two ranks in one process", function()
        local scratch <close> = copy_of("sharded")
        resume(scratch, HERE .. "/full_run.lua", "sharded")
      end)

      ranks.it("resumes from them on two ranks", function()
        local scratch <close> = copy_of("sharded")
        resume(scratch, "-n", "2", HERE .. "/full_run.lua", "sharded")
      end)

      for name, kind in pairs(kinds) do
        it(("gives the same answer from the model '%s'"):format(name), function()
          local scratch <close> = command.temporary_folder()
          local folder = release .. "/" .. name
          local expected = etude.load(release .. "/answers.safetensors")[name]
          local loaded = name == "transformers" and { etude.models.from_pretrained(folder) }
            or { etude.load_model(folder), etude.load_model(folder, { program = true }) }
          for _, model in ipairs(loaded) do
            assert_close(expected, kind.answer(model, scratch.path), name)
          end
        end)
      end

      it("streams each kind of column", function()
        local cache <close> = command.temporary_folder()
        for _, name in ipairs({ "/mds_none", "/mds_zstd" }) do
          local dataset = etude.data.Streaming({ remote = release .. name, cache = cache.path })
          assert.are.same(plain(shards.sample), plain(dataset:get(1)))
          assert.are.same({ "a", "b" }, dataset.classes)
        end
      end)

      it("streams a converted table, with its encoding", function()
        local rows = etude.data.Streaming({ remote = release .. "/mds_table" })
        assert.are.same({ -1, 1 }, { rows:get(1).input:item(), rows:get(2).input:item() })
        assert.are.same({ 2, 1 }, { rows.preprocessing.columns[1].mean, rows:get(2).target })
      end)

      -- Each step halves the weight's distance from 1, so the squared error is 1/4 and then 1/16.
      it("reports a comparison without running it again", function()
        local scratch <close> = copy_of("comparison")
        local words = "compare compared.lua 1ba compared.lua 2ba --lengths 1 --seeds 1 --threads 1"
        local arguments = require("pl.utils").split(words .. " --stored -o " .. scratch.path)
        local status, stdout, stderr = command.run(arguments, { cwd = HERE })
        assert.are.equal(0, status, stderr)
        assert.matches("0%.25000.*0%.06250", stdout)
      end)
    end)
  end
end
