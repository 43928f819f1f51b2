local command = require("support.command")
local etude = require("etude")
local killing = require("support.killing")
local suite = require("support.suite")
local tiny = require("lua.pretrained.support.tiny")
local utils = require("pl.utils")

local RECIPE_PATH = suite.root .. "/scripts/recipes/text.lua"
local FIND_PARTS = ("package.path = %q "):format(suite.root .. "/scripts/recipes/?.lua")
local RECIPE = FIND_PARTS .. assert(utils.readfile(RECIPE_PATH))

local FAIL_AT_THE_FOURTH_BATCH = [[
require("etude").callbacks.LRMonitor.after_forward = function(_, state)
  assert(state.timestamp.batch < 3, "the power is off")
end
]]

local function run(folder, arguments, prelude)
  return command.run_source((prelude or "") .. RECIPE, {
    cwd = folder.path,
    arguments = utils.split("cache=tokens " .. arguments),
    timeout = 1800,
  })
end

local RHYME = ("Row, row, row your boat, gently down the stream\n"):rep(20)
local TINY = "data=a.txt vocab_size=260 layers=1 width=8 heads=1 length=8 batch_size=2 "

local function logged(folder, run_name, name)
  local values, log = {}, folder:read(("runs/%s/metrics.jsonl"):format(run_name))
  for value in log:gmatch('"' .. name .. '":([^,}]+)') do
    table.insert(values, tonumber(value))
  end
  return values
end

describe("the text recipe", function()
  suite.it_with_tokenizers("ends with the same model however often it is run", function()
    local folder <close> = command.temporary_folder()
    folder:write("a.txt", RHYME)
    local small = TINY .. "duration=80tok interval=3ba save_interval=2ba max_held_out=2 run_name="

    local status, report, stderr = run(folder, small .. "whole")
    assert.are.equal(0, status, stderr)
    assert.matches('"time/token": ?64', folder:read("runs/whole/metrics.jsonl"))
    assert.matches(
      "generations",
      folder:read("runs/whole/tensorboard/whole/events.out.tfevents.etude")
    )
    local weights = folder:read("runs/whole/transformers/model.safetensors")

    assert.matches(
      "the power is off",
      select(3, run(folder, small .. "broken", FAIL_AT_THE_FOURTH_BATCH))
    )
    for _, notice in ipairs({ "resumed after batch 2\n", "batch 5\nit had ended, so nothing" }) do
      local _, stdout, errors = run(folder, small .. "broken")
      assert.matches(notice, errors)
      assert.are.equal(5, #logged(folder, "broken", "loss/train/total"))
      assert.are.equal(report:gsub("whole", "broken"), stdout, errors)
      assert.is_true(weights == folder:read("runs/broken/transformers/model.safetensors"))
    end
    local model = etude.load_model(folder.path .. "/runs/broken/model")
    assert.matches("^Row", model:generate("Row", { max_new_tokens = 2 }))

    folder:write("a.txt", ("Merrily, merrily, life is but a dream\n"):rep(20))
    assert.matches("cannot be resumed", select(3, run(folder, small .. "broken")))
  end)

  suite.it_with_tokenizers("logs the norm of the gradients before they are clipped", function()
    local folder <close> = command.temporary_folder()
    folder:write("a.txt", RHYME)
    local status, _, stderr = run(folder, TINY .. "duration=60ba interval=60ba max_held_out=2")
    assert.are.equal(0, status, stderr)
    local before = logged(folder, "text", "l2_norm/grad/unclipped")
    assert.is_true(math.max(table.unpack(before)) > 1.01)
    local after = logged(folder, "text", "l2_norm/grad/global")
    for index, norm in ipairs(before) do
      assert.near(math.min(norm, 1), after[index], 1e-4)
    end
  end)

  local it_long = suite.it_if(suite.long and suite.with_tokenizers, "needs --long and tokenizers")
  it_long("ends with the same weights and log after 20 kills at random moments", function()
    local folder <close> = command.temporary_folder()
    folder:write("a.txt", RHYME)
    local options = TINY .. "cache=tokens dropout=0.1 duration=16000tok save_interval=5ba run_name="
    local whole = { "run", RECIPE_PATH, table.unpack(utils.split(options .. "whole")) }
    local killed = { "run", RECIPE_PATH, table.unpack(utils.split(options .. "killed")) }
    local seconds = killing.run_to_the_end(whole, folder.path)
    local start_up = killing.run_to_the_end(whole, folder.path)

    local function assert_same()
      local weights = "runs/%s/transformers/model.safetensors"
      assert.is_true(folder:read(weights:format("whole")) == folder:read(weights:format("killed")))
      local losses = logged(folder, "killed", "loss/train/total")
      assert.are.equal(1000, #losses)
      assert.are.same(logged(folder, "whole", "loss/train/total"), losses)
    end

    math.randomseed(20)
    local kills = 0
    while kills < 20 do
      local moment = start_up * 0.8 + math.random() * seconds / 15
      if killing.run_for(moment, killed, folder.path) == killing.KILLED then
        kills = kills + 1
      else
        assert_same()
        command.execute({ "rm", "-r", folder.path .. "/runs/killed" })
      end
    end
    killing.run_to_the_end(killed, folder.path)
    assert_same()
  end)

  suite.it_with_peers("writes a model that Transformers continues as we do", function()
    local folder <close> = command.temporary_folder()
    folder:write("a.txt", RHYME)
    local status, _, stderr = run(folder, TINY .. "duration=300ba lr=0.02 precision=fp32")
    assert.are.equal(0, status, stderr)
    local model = etude.load_model(folder.path .. "/runs/text/model")
    local ours = model:generate("ge", { max_new_tokens = 6, temperature = 0 })

    local peer = suite.root .. "/tests/scripts/recipes/text_peer.py"
    local words = { suite.torch_python, peer, "runs/text/transformers", "ge", 6 }
    local _, theirs, complaints = command.execute(words, { cwd = folder.path, timeout = 600 })
    assert.are.equal(ours, theirs, complaints)
  end)

  suite.it_with_tokenizers("fine-tunes adapters on responses, and merges them", function()
    local folder <close> = command.temporary_folder()
    local base = tiny.model("gpt2")
    base.tokenizer = etude.Tokenizer.bytes({ special_tokens = { "<|endoftext|>" } })
    etude.export(folder.path .. "/base", base, { format = "transformers" })
    folder:write("a.jsonl", ('{"q": "Ping?", "a": "éé"}\n'):rep(10))

    local status, report, stderr = run(
      folder,
      "data=a.jsonl prompt=q response=a pretrained=base lora=2 length=16 duration=3ba interval=3ba"
    )
    assert.are.equal(0, status, stderr)
    local by_token, by_character = report:match("(%S+) nats a token.-(%S+) nats a character")
    assert.near(tonumber(by_token) * 5 / 2, tonumber(by_character), 1e-3) -- four bytes and the end

    local tuned = etude.models.from_pretrained(folder.path .. "/runs/text/transformers")
    assert.are.same(base.wte.weight:totable(), tuned.wte.weight:totable())
    assert.are_not.same(base.h[1].mlp.c_fc.weight:totable(), tuned.h[1].mlp.c_fc.weight:totable())
  end)

  it("refuses BERT, which would read the token that it is to predict", function()
    local folder <close> = command.temporary_folder()
    etude.export(folder.path .. "/base", tiny.fresh("bert", {}), { format = "transformers" })
    local status, _, stderr = run(folder, "data=a.txt pretrained=base")
    assert.are.equal(1, status)
    assert.matches("must be a GPT-2, but base is a bert", stderr, nil, true)
  end)

  suite.it_long_with_peers("reaches 1.75 nats a character on Tiny Shakespeare", function()
    local folder <close> = command.temporary_folder()
    local status, report, stderr =
      run(folder, ("data=%s/text/tinyshakespeare.txt"):format(suite.data))
    assert.are.equal(0, status, stderr)
    assert.is_true(tonumber(report:match("(%S+) nats a character")) <= 1.75, report)
  end)
end)
