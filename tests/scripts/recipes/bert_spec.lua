local command = require("support.command")
local etude = require("etude")
local samples = require("support.small_tokenizers")
local suite = require("support.suite")
local tiny = require("lua.pretrained.support.tiny")
local utils = require("pl.utils")

local function run(folder, arguments)
  local words = utils.split("cache=tokens " .. arguments)
  local status, report, stderr = command.run(
    { "run", suite.root .. "/scripts/recipes/bert.lua", table.unpack(words) },
    { cwd = folder.path, timeout = 3600 }
  )
  assert(status == 0, stderr)
  return report
end

-- The share of a file's labels, each at the end of its line, that the model folder predicts.
local function predicted_accuracy(folder, path)
  local status, answers, stderr = command.run(
    { "predict", "runs/bert/model", path },
    { cwd = folder.path, timeout = 3600 }
  )
  assert(status == 0, stderr)
  local lines, right = utils.readlines(path), 0
  for number, class in answers:gmatch(":(%d+),(%w+),") do
    right = right + (lines[tonumber(number)]:match("%w+$") == class and 1 or 0)
  end
  return right / #lines
end

local function write_base(folder)
  local base = tiny.fresh("bert", { vocab_size = 12, initializer_range = 0.2 })
  base.tokenizer = samples.bert(folder)
  etude.export(folder.path .. "/base", base, { format = "transformers" })
  return base
end

describe("the BERT recipe", function()
  suite.it_with_tokenizers("trains the upper layers, and its folder has its score", function()
    local folder <close> = command.temporary_folder()
    local base = write_base(folder)
    folder:write("train.tsv", ("un un\tno\ncafe\tyes\nunable un\tno\ncafe cafe cafe\tyes\n"):rep(8))
    local dev =
      folder:write("dev.tsv", ("un un\tno\ncafe\tyes\n"):rep(3) .. "cafe\tno\nun un\tno\n")
    local arguments = "data=train.tsv dev=dev.tsv "
      .. "pretrained=base max_length=16 lr=0.01 duration=30ba precision=fp32"

    local report = run(folder, arguments)
    assert.matches("accuracy 0.8750", report)
    assert.are.equal(7 / 8, predicted_accuracy(folder, dev))
    assert.are.equal(report, run(folder, arguments))
    assert.error_matches(function()
      run(folder, (arguments:gsub("=base", "=runs/bert/transformers")))
    end, "has started from other weights, 'base'")

    local tuned = etude.models.from_pretrained(folder.path .. "/runs/bert/transformers")
    assert.are.same({ "no", "yes" }, tuned.classes)
    local function weights(model, layer)
      return model.bert.encoder.layer[layer].output.dense.weight:totable()
    end
    assert.are.same(weights(base, 1), weights(tuned, 1))
    assert.are_not.same(weights(base, 2), weights(tuned, 2))
  end)

  suite.it_with_tokenizers("scores pairs, and holds out a share of them", function()
    local folder <close> = command.temporary_folder()
    write_base(folder)
    folder:write("a.csv", "a;b;score\n" .. ("un;un;1,5\nun;cafe;0\n"):rep(10))
    local report = run(
      folder,
      "data=a.csv text=a pair=b task=regression held_out=0.4 "
        .. "pretrained=base max_length=16 lr=0.01 duration=30ep"
    )
    assert.matches("30.00 epochs of 12 texts, and 8 to test on", report)
    assert.is_true(tonumber(report:match("correlation (%S+)")) > 0.99, report)
  end)

  suite.it_long_with_peers("reaches 0.86 on SST-2, and so does its folder", function()
    local folder <close> = command.temporary_folder()
    local dev = suite.data .. "/sst2/dev.tsv"
    local report = run(folder, ("data=%s/sst2/train.tsv dev=%s"):format(suite.data, dev))
    local accuracy = tonumber(report:match("accuracy (%S+)"))
    assert.is_true(accuracy >= 0.86, report)
    assert.near(accuracy, predicted_accuracy(folder, dev), 0.005) -- it may have been scored in bfloat16
  end)
end)
