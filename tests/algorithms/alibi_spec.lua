local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local transformers = require("algorithms.transformers")
local Alibi, apply_alibi = etude.algorithms.Alibi, etude.functional.apply_alibi

local function folded(columns, options, model)
  options.max_sequence_length = 16
  return transformers.batches(model or transformers.gpt(), columns, { Alibi(options) })[1]
end

describe("Alibi", function()
  it("gives 12 heads the published slopes", function()
    local model = transformers.gpt({ n_head = 12 }):eval()
    apply_alibi(model, { max_sequence_length = 16 })
    -- Scores are 0 and the values are 1 and 0, so the second query gives 1 / (1 + e^slope).
    local zeros = etude.zeros({ 1, 12, 2, 1 })
    local values = zeros + etude.tensor({ { 1.0 }, { 0 } })
    local shares = model.h[2].attn.attend(zeros, zeros, values):select(3, 2):flatten():totable()
    for head, power in ipairs({ 1, 2, 3, 4, 5, 6, 7, 8, 0.5, 1.5, 2.5, 3.5 }) do
      assert.is_near(2 ^ -power, math.log(1 / shares[head] - 1), 1e-5)
    end
  end)

  it("drops the position embeddings, counts, and changes nothing the second time", function()
    for _, model in ipairs({ transformers.gpt(), transformers.bert() }) do
      local before = runs.parameter_count(model)
      assert.are.equal(3, apply_alibi(model, { max_sequence_length = 40 }))
      assert.are.equal(0, apply_alibi(model, { max_sequence_length = 40 }))
      assert.are.equal(before - 16 * 12, runs.parameter_count(model))
      assert.are.same({ 1, 40, 20 }, model(transformers.tokens(1, 40)):shape())
      assert.error_matches(function()
        model(transformers.tokens(1, 41))
      end, "at most 40 tokens")
    end
  end)

  it("takes the place of rotary positions too", function()
    local learned, rotary = transformers.gpt():eval(), transformers.gpt({ positions = "rotary" })
    apply_alibi(learned, { max_sequence_length = 16 })
    apply_alibi(rotary:eval(), { max_sequence_length = 16 })
    rotary:load_state_dict(learned:state_dict())
    local batch = transformers.tokens(2, 9)
    assert.are.same(learned(batch):totable(), rotary(batch):totable())
  end)

  it("folds training batches into more and shorter rows", function()
    local ids = etude.arange(16):reshape({ 2, 8 })
    local batch = folded({ input = ids, target = ids + 1 }, { train_sequence_length_scaling = 0.5 })
    assert.are.same({ 4, 4 }, batch.input:shape())
    assert.are.same({ 4, 5, 6, 7 }, batch.input[2]:totable())
    assert.are.same({ 13, 14, 15, 16 }, batch.target[4]:totable())
  end)

  it("drops the remainder where the rows do not come out whole", function()
    local batch = folded(transformers.tokens(2, 8), { train_sequence_length_scaling = 0.75 })
    assert.are.same({ 2, 6 }, batch.input:shape())
  end)

  it("says why a batch cannot be folded", function()
    assert.error_matches(function()
      folded(transformers.tokens(2, 6), {})
    end, "0.25, must give a whole length, but rows have 6 tokens")
    assert.error_matches(function()
      local columns = { input = transformers.tokens(2, 8).input, target = etude.tensor({ 0, 1 }) }
      folded(columns, {}, transformers.bert({ task = "classify" }))
    end, "field 'target' is int64%[2%].*set train_sequence_length_scaling = 1")
  end)

  it("warns of another model, and leaves its batches alone", function()
    local columns = { input = etude.randn({ 2, 8 }), target = etude.randn({ 2, 8 }) }
    local model = etude.Regressor(etude.nn.Linear(8, 8))
    local warnings, batch = runs.warnings(function()
      return folded(columns, {}, model)
    end)
    assert.matches("alibi has found nothing to change", table.concat(warnings))
    assert.are.same({ 2, 8 }, batch.input:shape())
  end)

  it("generates from a model folder with its cache, past the old length", function()
    etude.seed(3)
    local model = transformers.gpt({ vocab_size = 100, n_embd = 24, tie_embeddings = false }):eval()
    apply_alibi(model, { max_sequence_length = 40 })
    local expected, seen = { 3, 1, 4 }, {}
    for _ = 1, 30 do
      local logits = model({ input = etude.tensor({ expected }) })
      table.insert(expected, logits[1][#expected]:argmax(1):item())
      seen[expected[#expected]] = true
    end
    assert.is_true(require("pl.tablex").size(seen) > 2)

    local folder <close> = command.temporary_folder()
    etude.save_model(folder.path .. "/model", model)
    for _, program in ipairs({ false, true }) do
      local loaded = etude.load_model(folder.path .. "/model", { program = program })
      assert.are.same(expected, loaded:generate({ 3, 1, 4 }, { max_new_tokens = 30, top_k = 1 }))
    end
  end)

  it("is named when an export for Transformers is refused", function()
    local folder <close> = command.temporary_folder()
    for _, model in ipairs({ transformers.gpt(), transformers.bert() }) do
      apply_alibi(model, { max_sequence_length = 16 })
      assert.error_matches(function()
        require("etude.pretrained.export").transformers(model, folder.path .. "/out")
      end, "cannot express this %w+ after alibi")
    end
  end)
end)
