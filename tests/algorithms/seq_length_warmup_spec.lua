local command = require("support.command")
local etude = require("etude")
local tables = require("etude.tables")
local transformers = require("algorithms.transformers")
local Alibi, SeqLengthWarmup = etude.algorithms.Alibi, etude.algorithms.SeqLengthWarmup
local set_length = etude.functional.set_batch_sequence_length

local function warmup(options)
  local small = { duration = 0.5, min_seq_length = 4, max_seq_length = 16, step_size = 4 }
  return SeqLengthWarmup(tables.merge(small, options or {}))
end

local function lengths_of(algorithms, options)
  local model, lengths = transformers.gpt({ n_layer = 1 }), {}
  local batches = transformers.batches(model, transformers.tokens(2, 16), algorithms, options)
  for step, batch in ipairs(batches) do
    assert.are.same(batch.input:shape(), batch.target:shape())
    lengths[step] = batch.input:size(2)
  end
  return lengths
end

local function padded()
  return {
    input = etude.tensor({ { 1, 5, 6, 7, 8, 2 }, { 1, 9, 2, 0, 0, 0 }, { 0, 1, 3, 4, 5, 2 } }),
    attention_mask = etude.tensor({
      { 1, 1, 1, 1, 1, 1 },
      { 1, 1, 1, 0, 0, 0 },
      { 0, 1, 1, 1, 1, 1 },
    }),
    target = etude.tensor({ 0, 1, 1 }),
  }
end

describe("SeqLengthWarmup", function()
  it("rises every 33 of 14,000 steps, and first reaches 1024 at batch 4191", function()
    local function length_at(batch)
      return SeqLengthWarmup():length_at({
        max_duration = etude.Time("14000ba"),
        timestamp = { batch = batch },
        elapsed_duration = function()
          return batch / 14000
        end,
      })
    end
    local expected = { [0] = 8, [32] = 8, [33] = 16, [4190] = 1016, [4191] = 1024, [13999] = 1024 }
    for batch, length in pairs(expected) do
      assert.are.equal(length, length_at(batch))
    end
  end)

  it("follows a duration in batches, epochs, samples or tokens", function()
    local expected = { 4, 4, 8, 8, 12, 12, 16, 16, 16, 16, 16, 16 }
    for _, duration in ipairs({ "12ba", "12ep", "24sp", "384tok" }) do
      assert.are.same(expected, lengths_of({ warmup() }, { max_duration = duration }), duration)
    end
  end)

  it("takes a run with fewer steps than lengths", function()
    assert.are.same({ 4, 8, 16, 16 }, lengths_of({ warmup() }, { max_duration = "4ba" }))
    assert.are.same({ 16 }, lengths_of({ warmup() }, { max_duration = "1ba" }))
  end)

  it("ends at the longest length, wherever the rises fall", function()
    local options = { max_duration = "4ba" }
    assert.are.same(
      { 4, 9, 14, 15 },
      lengths_of({ warmup({ step_size = 5, max_seq_length = 15 }) }, options)
    )
    assert.are.same({ 4, 4, 6, 6 }, lengths_of({ warmup({ max_seq_length = 6 }) }, options))
    assert.are.same({ 4, 4, 4, 4 }, lengths_of({ warmup({ max_seq_length = 4 }) }, options))
  end)

  it("cuts before Alibi folds, however they are listed", function()
    local function alibi()
      return Alibi({ max_sequence_length = 4 })
    end
    local options = { max_duration = "6ba" }
    assert.are.same({ 1, 2, 3, 4, 4, 4 }, lengths_of({ warmup(), alibi() }, options))
    assert.are.same({ 1, 2, 3, 4, 4, 4 }, lengths_of({ alibi(), warmup() }, options))
    assert.error_matches(function()
      lengths_of({ alibi(), warmup({ step_size = 6 }) }, options)
    end, "SeqLengthWarmup cannot run together with Alibi: step_size, 6")
  end)

  it("cuts a padded batch and keeps its labels, and perhaps each row's last token", function()
    local function first_batch(preserve)
      local method = warmup({ preserve_end_of_sequence = preserve })
      local model = transformers.bert({ task = "classify" })
      return transformers.batches(model, padded(), { method }, { max_duration = "2ba" })[1]
    end
    local plain, kept = first_batch(false), first_batch(true)
    assert.are.same({ { 1, 5, 6, 7 }, { 1, 9, 2, 0 }, { 0, 1, 3, 4 } }, plain.input:totable())
    assert.are.same({ { 1, 5, 6, 2 }, { 1, 9, 2, 0 }, { 0, 1, 3, 2 } }, kept.input:totable())
    assert.are.same({ 1, 1, 1, 0 }, kept.attention_mask[2]:totable())
    assert.are.same({ 0, 1, 1 }, kept.target:totable())
  end)

  it("trains on when the cut leaves no masked token", function()
    local columns = transformers.tokens(2, 16)
    columns.target = etude.where(etude.arange(16):lt(8), -100, columns.target)
    local model = transformers.bert()
    transformers.trainer(model, columns, { warmup() }, { max_duration = "6ba" }):fit()
    assert.is_true(model(columns):isfinite():all():item())
  end)

  it("refolds without truncating, and passes shorter batches through", function()
    local batch = { input_ids = etude.arange(10):reshape({ 2, 5 }) }
    local refolded = set_length(batch, 3, { truncate = false })
    assert.are.same({ { 0, 1, 2 }, { 3, 4, 5 }, { 6, 7, 8 } }, refolded.input_ids:totable())
    assert.are.same({ 2, 5 }, batch.input_ids:shape())
    assert.are.equal(batch, set_length(batch, 8))
  end)

  it("logs the length and the rows", function()
    local logger = etude.loggers.InMemory()
    local options = { max_duration = "12ba", loggers = logger, callbacks = {} }
    function options.callbacks:batch_end(state)
      state:stop_training()
    end
    local method = warmup({ truncate = false })
    transformers.trainer(transformers.gpt(), transformers.tokens(2, 16), { method }, options):fit()
    assert.are.equal(4, logger.most_recent_values["seq_length_warmup/curr_seq_len"])
    assert.are.equal(8, logger.most_recent_values["seq_length_warmup/curr_bs"])
  end)

  it("says what it lacks", function()
    assert.error_matches(function()
      set_length(padded(), 4, { truncate = false })
    end, "field 'target' is int64%[3%].*set truncate = true")
    assert.error_matches(function()
      set_length(transformers.tokens(2, 8), 4, { preserve_end_of_sequence = true })
    end, "needs the batch's attention_mask")
    assert.error_matches(function()
      set_length({ input = etude.zeros({ 4 }) }, 2)
    end, "needs tokens of shape %[batch, length%]")
    assert.error_matches(function()
      SeqLengthWarmup({ min_seq_length = 16, max_seq_length = 8 })
    end, "max_seq_length, 8, is below min_seq_length, 16")
  end)

  it("finds before the first step what the full length would break", function()
    local function refuses(model, rows, length, options, message)
      options.max_duration = "100ba"
      local method, columns = warmup({ max_seq_length = length }), transformers.tokens(rows, length)
      local trainer = transformers.trainer(model, columns, { method }, options)
      assert.error_matches(function()
        trainer:fit()
      end, message)
      assert.are.equal(0, trainer.state.timestamp.batch)
    end
    refuses(transformers.gpt(), 2, 32, {}, "at most 16 tokens")

    collectgarbage()
    local limit = etude.stats().pool_bytes + (8 << 20)
    local model = transformers.gpt({ n_positions = 1 << 15 })
    refuses(model, 2, 1 << 15, { memory_limit = limit }, "a microbatch of 2 will need %d+ MiB")
    refuses(model, 2, 1 << 15, { memory_limit = limit, grad_accum = "auto" }, "even a microbatch")
  end)

  it(
    "holds no more after 300 lengths than the longest needs, and a bounded set of plans",
    function()
      local source = [[
      local etude = require("etude")
      local ids = etude.randint(0, 20, { 2, 300 })
      local sizes = { vocab_size = 20, n_positions = 300, n_layer = 1, n_embd = 16, n_head = 1 }
      local rising = { duration = 1, min_seq_length = 1, max_seq_length = 300, step_size = 1 }
      local samples = etude.data.tensors({ input = ids, target = ids })
      etude.Trainer({
        model = etude.models.gpt2(sizes),
        train_dataloader = etude.data.Loader(samples, { batch_size = 2 }),
        algorithms = ... and { etude.algorithms.SeqLengthWarmup(rising) } or {},
        max_duration = ... and "300ba" or "3ba",
        progress_bar = false,
      }):fit()
      collectgarbage()
      local stats = etude.stats()
      print(stats.plans_built, stats.plans_cached, stats.planning_seconds)
      print(stats.arena_bytes + stats.pool_bytes, stats.spare_bytes)
    ]]
      local function measure(arguments)
        local status, stdout, stderr = command.run_source(source, { arguments = arguments })
        assert.are.equal(0, status, stderr)
        local found = {}
        for word in stdout:gmatch("%S+") do
          table.insert(found, tonumber(word))
        end
        return {
          built = found[1],
          kept = found[2],
          seconds = found[3],
          held = found[4],
          spare = found[5],
        }
      end
      local steady, rising = measure({}), measure({ "rising" })
      assert.is_true(rising.built >= 300 and rising.built < 330, rising.built)
      assert.is_true(rising.kept <= 256 and rising.seconds > 0)
      assert.is_true(rising.held <= 1.125 * steady.held, rising.held)
      assert.is_true(rising.spare <= rising.held + (64 << 20), rising.spare)
    end
  )
end)
