local command = require("support.command")
local path = require("pl.path")
local suite = require("support.suite")
local utils = require("pl.utils")

local STUDY = suite.root .. "/scripts/studies/text"
local SHAKESPEARE = suite.data .. "/text/tinyshakespeare.txt"

local function run(folder, text, arguments)
  local words = { "run", STUDY .. ".lua", "data=" .. text, table.unpack(utils.split(arguments)) }
  return command.run(words, { cwd = folder.path, env = { XDG_CACHE_HOME = folder.path } })
end

local function cross_entropies(folder, text, arguments)
  local status, stdout, stderr = run(folder, text, arguments)
  assert.are.equal(0, status, stderr)
  local validation, test = stdout:match("^validation: (%S+) nats a byte\ntest: (%S+) nats")
  return tonumber(validation), tonumber(test)
end

describe("the text study", function()
  for _, recipe in ipairs({ "baseline", "fast" }) do
    it(("trains its %s recipe on neither held-out part"):format(recipe), function()
      local folder <close> = command.temporary_folder()
      -- Only the last twentieth, which is the test part, has other letters.
      local text = folder:write("text.txt", ("abcd"):rep(950) .. ("WXYZ"):rep(50))
      local arguments = "duration=12ba batch_size=2 recipe=" .. recipe
      local validation, test = cross_entropies(folder, text, arguments)
      assert.is_true(validation < math.log(256) / 2, validation)
      assert.is_true(test > math.log(256) - 1, test)
    end)
  end

  it("has settings that each of its methods accepts, and for no other", function()
    local folder <close> = command.temporary_folder()
    local text = folder:write("text.txt", ("abcd"):rep(1000))
    local short = "duration=10ba batch_size=1 methods="
    local groups = { "Alibi,EMA,LabelSmoothing,SAM", "SeqLengthWarmup,SWA,LayerFreezing" }
    for _, methods in ipairs(groups) do
      assert.is_true(cross_entropies(folder, text, short .. methods) < math.log(256))
    end
    assert.matches("no settings for 'MixUp'", select(3, run(folder, text, short .. "MixUp")))
  end)

  suite.it_long("gets further in 100 fast steps than in 400 of the baseline", function()
    if not path.isfile(SHAKESPEARE) then
      pending("needs Tiny Shakespeare")
    end
    local folder <close> = command.temporary_folder()
    local baseline = cross_entropies(folder, SHAKESPEARE, "duration=400ba")
    local fast = cross_entropies(folder, SHAKESPEARE, "duration=100ba recipe=fast")
    assert.is_true(fast < baseline, ("%s against %s"):format(fast, baseline))
  end)
end)
