-- What a step costs in work and memory, by the engine's own counts.
local etude = require("etude")
local suite = require("support.suite")
local plain = dofile(suite.root .. "/scripts/bench/models/plain.lua")

local function images(count)
  return { input = etude.randn({ count, 3, 16, 16 }), target = etude.randint(0, 10, { count }) }
end

local function cost(make_model, make_samples, batch_size)
  collectgarbage()
  etude.configure({ device = "cpu", threads = 2, eager = false })
  local model, marks = make_model(), {}
  model.train_metrics, model.metrics = {}, {}
  local trainer = etude.Trainer({
    model = model,
    train_dataloader = etude.data.Loader(
      etude.data.tensors(make_samples()),
      { batch_size = batch_size }
    ),
    max_duration = "4ba",
    callbacks = {
      batch_end = function()
        marks[#marks + 1] = etude.stats()
      end,
    },
  })
  trainer:fit()
  trainer:close()
  local before, after = marks[3], marks[4]
  return {
    launches = after.launches - before.launches,
    tasks = after.tasks_run - before.tasks_run,
    arena = after.arena_bytes,
    pool = after.pool_bytes + after.spare_bytes,
  }
end

local function resnet_cost(blocks, batch_size, samples)
  return cost(function()
    return plain.resnet(blocks)
  end, function()
    return images(samples or batch_size)
  end, batch_size)
end

describe("a step", function()
  it("takes few more launches, and at most ten times the memory, at ten times the batch", function()
    local small, large = resnet_cost(1, 16), resnet_cost(1, 160)
    assert.is_true(large.arena > small.arena and large.arena <= 10 * small.arena)
    assert.is_true(large.launches <= 1.25 * small.launches)
  end)

  it("takes at most ten times the memory and the launches at ten times the depth", function()
    local small, large = resnet_cost(1, 8), resnet_cost(10, 8)
    assert.is_true(large.arena > small.arena and large.arena <= 10 * small.arena)
    assert.is_true(large.launches <= 10 * small.launches)
  end)

  it("costs the same at ten times the data set", function()
    local small, large = resnet_cost(1, 8, 80), resnet_cost(1, 8, 800)
    assert.are.equal(small.tasks, large.tasks)
    assert.are.equal(small.arena, large.arena)
  end)

  it("holds the outputs of one batch at a time", function()
    local logits_bytes = 4 * 64 * 50000 * 4
    local language = cost(function()
      return etude.models.gpt2({ vocab_size = 50000, n_embd = 8, n_head = 1, n_layer = 1 })
    end, function()
      return { input = etude.randint(0, 9, { 4, 64 }), target = etude.randint(0, 9, { 4, 64 }) }
    end, 4)
    assert.is_true(language.pool < 1.5 * logits_bytes, language.pool)
  end)
end)

describe("a model written from plain layers", function()
  it("is fused like our ResNet", function()
    local ours = cost(function()
      return etude.models.resnet({ depth = 20, num_classes = 10 })
    end, function()
      return images(16)
    end, 16)
    local theirs = resnet_cost(3, 16)
    assert.are.equal(ours.launches, theirs.launches)
    assert.is_true(theirs.launches < 0.7 * theirs.tasks)
  end)

  it("is fused like our GPT", function()
    local function tokens()
      return { input = etude.randint(0, 64, { 4, 64 }), target = etude.randint(0, 64, { 4, 64 }) }
    end
    local ours = cost(function()
      return etude.models.gpt2({
        vocab_size = 64,
        n_positions = 64,
        n_embd = 64,
        n_head = 4,
        n_layer = 2,
        dropout = 0,
      })
    end, tokens, 4)
    local theirs = cost(function()
      return plain.transformer(64, 2)
    end, tokens, 4)
    assert.is_true(
      theirs.launches <= ours.launches,
      theirs.launches .. " against " .. ours.launches
    )
  end)
end)
