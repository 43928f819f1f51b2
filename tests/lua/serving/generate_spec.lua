local cases = require("lua.serving.support.cases")
local etude = require("etude")
local tables = require("etude.tables")

local nn = etude.nn

-- The likeliest continuation, from a whole forward pass for each token.
local function uncached(model, prompt, count)
  local ids = tables.merge(prompt)
  for _ = 1, count do
    table.insert(ids, model:predict(etude.tensor({ ids }))[1][-1]:argmax():item())
  end
  return ids
end

local function is_cached(model)
  local program = etude.trace(model, { input = etude.zeros({ 1, 1 }, "int64") }, { length = true })
  return (select(2, program:decoder(4)))
end

-- `mix` takes and gives (batch, length, 8).
local function own_model(mix)
  local embed, head = nn.Embedding(50, 8), nn.Linear(8, 50)
  local model = cases.Function(function(batch)
    return head(mix(embed(batch.input)))
  end)
  return model
end

-- Gives each token a fixed chance, whatever came before.
local function with_chances(chances)
  local logits = etude.tensor(chances):log()
  return cases.Function(function(batch)
    return logits:expand({ #batch.input, batch.input:size(2), #chances })
  end)
end

-- Says the bytes of `text` in turn, each of which must differ, and then the end of the text.
local function reciting(text, vocabulary)
  local follower, previous = etude.zeros({ vocabulary or 257, vocabulary or 257 }), 256
  for _, byte in ipairs({ text:byte(1, -1) }) do
    follower[previous + 1][byte + 1], previous = 100, byte
  end
  follower[previous + 1][257] = 100
  local model = cases.Function(function(batch)
    return follower[batch.input]
  end)
  model.tokenizer = etude.Tokenizer.bytes({ special_tokens = { "<|endoftext|>" } })
  return model, follower
end

describe("decoding", function()
  before_each(function()
    etude.seed(2)
  end)

  local function assert_decodes(model, expects_cache)
    assert.are.equal(expects_cache, is_cached(model))
    local expected = uncached(model, { 3, 1, 4 }, 15)
    assert.are.same(expected, model:generate({ 3, 1, 4 }, { max_new_tokens = 15, temperature = 0 }))

    local distinct = {}
    for _, id in ipairs(expected) do
      distinct[id] = true
    end
    assert.is_true(#tables.sorted_keys(distinct) > 4)
  end

  for name, options in pairs({ learned = cases.GPT2, rotary = cases.MODERN }) do
    it(("with a cache equals that without, with %s positions"):format(name), function()
      local untied = tables.merge(options, { initializer_range = 0.5, tie_embeddings = false })
      assert_decodes(etude.models.gpt2(untied), true)
    end)
  end

  it("derives a cache for a user's own causal model", function()
    local attend = nn.MultiheadAttention(8, 2, { causal = true, alibi = true })
    assert_decodes(
      own_model(function(x)
        return x + 9 * attend(x)
      end),
      true
    )
  end)

  local attend_to_all = nn.MultiheadAttention(8, 2)
  for name, mix in pairs({
    ["attends both ways"] = function(x)
      return x + 9 * attend_to_all(x)
    end,
    ["sums what came before"] = function(x)
      return x:cumsum(2):sin()
    end,
    ["subtracts the mean of all"] = function(x)
      return x - x:mean(2, { keepdim = true })
    end,
    ["uses the length as a number"] = function(x)
      return (x * x:size(2)):sin()
    end,
    ["counts positions from the end"] = function(x)
      return (x + etude.arange(x:size(2)):flip({ 1 }):unsqueeze(2)):sin() + x:flip({ 2 }) / 4
    end,
    ["shifts by one position"] = function(x)
      return x + x:pad({ 0, 0, 1, -1 })
    end,
  }) do
    it("falls back to whole passes for a model that " .. name, function()
      assert_decodes(own_model(mix), false)
    end)
  end

  it("sees the end of a long prompt, and forgets a quarter when the window is full", function()
    local options = { n_positions = 8, initializer_range = 0.5, tie_embeddings = false }
    local model = etude.models.gpt2(tables.merge(cases.GPT2, options))
    local prompt = { 9, 8, 1, 2, 3, 4, 5, 6, 7, 8 }
    local made =
      model:generate(prompt, { max_new_tokens = 3, temperature = 0, include_prompt = false })
    assert.are.equal(uncached(model, { 1, 2, 3, 4, 5, 6, 7, 8 }, 1)[9], made[1])
    local later = uncached(model, { 3, 4, 5, 6, 7, 8, made[1] }, 2)
    assert.are.same({ later[8], later[9] }, { made[2], made[3] })
  end)

  it("refuses what is no language model, and ids that it lacks", function()
    assert.error_matches(function()
      local sizes =
        { vocab_size = 4, num_hidden_layers = 1, hidden_size = 4, num_attention_heads = 1 }
      etude.models.bert(sizes):generate({ 1 })
    end, "which BERT does not")
    local gpt = etude.models.gpt2(cases.GPT2)
    for message, arguments in pairs({
      ["cannot generate"] = { etude.Classifier(nn.Identity()), { 1 } },
      ["has no tokenizer"] = { gpt, "text" },
      ["no token to continue from"] = { gpt, {} },
      ["out of range"] = { gpt, { 50 } },
      ["not finite"] = { with_chances({ -1.0, 1.0 }), { 0 } },
    }) do
      assert.error_matches(function()
        arguments[1]:generate(arguments[2])
      end, message)
    end
  end)
end)

describe("sampling", function()
  local DRAWS, CHANCES = 1500, { 0.1, 0.4, 0.2, 0.3 }

  local function draw(options)
    options = tables.merge({ max_new_tokens = DRAWS, include_prompt = false, seed = 1 }, options)
    local model = with_chances(CHANCES)
    model.max_length = 16
    return model:generate({ 0 }, options)
  end

  for name, case in pairs({
    ["the model's chances"] = { {}, { 1, 4, 2, 3 } },
    ["their squares at half the temperature"] = { { temperature = 0.5 }, { 1, 16, 4, 9 } },
    ["the likeliest alone at 0"] = { { temperature = 0 }, { 0, 1, 0, 0 } },
    ["the top k"] = { { top_k = 3 }, { 0, 4, 2, 3 } },
    ["all, if k is more"] = { { top_k = 9 }, { 1, 4, 2, 3 } },
    ["the fewest that reach p"] = { { top_p = 0.65 }, { 0, 4, 0, 3 } },
    ["one more just past that"] = { { top_p = 0.71 }, { 0, 4, 2, 3 } },
    ["p of what k leaves"] = { { top_k = 2, top_p = 0.55 }, { 0, 1, 0, 0 } },
    ["p after the temperature"] = { { temperature = 0.5, top_p = 0.8 }, { 0, 16, 0, 9 } },
  }) do
    it("draws by " .. name, function()
      local weights, counts = case[2], { 0, 0, 0, 0 }
      for _, id in ipairs(draw(case[1])) do
        counts[id + 1] = counts[id + 1] + 1
      end
      for index, weight in ipairs(weights) do
        local chance = weight / (weights[1] + weights[2] + weights[3] + weights[4])
        local deviation = math.sqrt(DRAWS * chance * (1 - chance))
        assert.is_near(DRAWS * chance, counts[index], 4 * deviation)
      end
    end)
  end

  it("repeats under one seed, and differs under another or none", function()
    local first = draw({ max_new_tokens = 30 })
    assert.are.same(first, draw({ max_new_tokens = 30 }))
    assert.are_not.same(first, draw({ max_new_tokens = 30, seed = 2 }))
    local model = with_chances(CHANCES)
    assert.are_not.same(model:generate({ 0 }), model:generate({ 0 }))
  end)
end)

describe("generated text", function()
  it("comes in whole characters, and stops at the end of the text", function()
    local pieces = {}
    local text = reciting("aé猫🙂"):generate("", {
      on_text = function(piece)
        table.insert(pieces, piece)
      end,
    })
    assert.are.equal("aé猫🙂", text)
    assert.are.same({ "a", "é", "猫", "🙂" }, pieces)
  end)

  it("ends in a replacement if it is cut within a character", function()
    assert.are.equal("a\u{FFFD}", reciting("a猫"):generate("a", { max_new_tokens = 2 }))
  end)

  it("never has a token that only pads the model's vocabulary", function()
    local model, follower = reciting("abc", 264)
    follower:select(2, 260):fill_(200)
    assert.are.equal("abc", model:generate("a"))
  end)
end)
