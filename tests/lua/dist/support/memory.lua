local etude = require("etude")

local scenarios = {}

local SMALL = { vocab_size = 64, n_positions = 64, n_layer = 2, n_embd = 128, n_head = 2 }

local function train(sizes, strategy, options)
  local tokens = etude.randint(0, sizes.vocab_size, { 4, 8 })
  options.model = etude.models.gpt2(sizes)
  local rows = etude.data.tensors({ input = tokens, target = tokens })
  options.train_dataloader = etude.data.Loader(rows, { batch_size = 4 })
  options.optimizers, options.max_duration = etude.optim.AdamW(), "3ba"
  options.parallelism_config = { fsdp = { sharding_strategy = strategy } }
  local trainer <close> = etude.Trainer(options)
  trainer:fit()
  return 4 * require("support.runs").parameter_count(options.model)
end

-- What is stored between steps, in units of the weights' bytes.
function scenarios.stored()
  local shares = {}
  for _, strategy in ipairs({ "NO_SHARD", "SHARD_GRAD_OP", "FULL_SHARD" }) do
    local stored
    local meter = {
      batch_end = function()
        collectgarbage()
        stored = etude.stats().pool_bytes
      end,
    }
    local weights = train(SMALL, strategy, { callbacks = { meter } })
    shares[strategy] = stored / weights
  end
  return shares
end

-- All that the engine has taken once the weights are whole for an export in mid-run, likewise.
function scenarios.exporting()
  local taken
  local exporter = {
    batch_end = function(_, state)
      collectgarbage()
      require("etude.serving.together")(function() end, "", state.model, {})
      local stats = etude.stats()
      taken = stats.pool_bytes + stats.arena_bytes + stats.spare_bytes
    end,
  }
  local weights = train(SMALL, "FULL_SHARD", { callbacks = { exporter } })
  return taken / weights
end

-- The whole process's peak, likewise.
function scenarios.gpt2()
  local weights = train({ vocab_size = 50257 }, "FULL_SHARD", {})
  local status <close> = assert(io.open("/proc/self/status"))
  return 1024 * status:read("a"):match("VmHWM:%s*(%d+)") / weights
end

return scenarios
