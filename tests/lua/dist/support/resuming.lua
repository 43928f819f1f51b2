local etude = require("etude")
local subjects = require("lua.dist.support.subjects")

local scenarios = {}

local function adam()
  return etude.optim.AdamW({ lr = 1e-3, eps = 1e-4 })
end

-- So that the ranks' states differ in size.
local function rank_zeros_own()
  return { rank_zero_only = true, kept = etude.ones({ 5000 }), batch_end = function() end }
end

for _, strategy in ipairs(subjects.STRATEGIES) do
  for _, subject in ipairs({ "gpt", "resnet" }) do
    local name = subject .. " " .. strategy
    scenarios["first " .. name] = function(folder)
      return subjects.train(subject, strategy, {
        optimizers = adam(),
        save_folder = folder .. "/" .. name,
        save_filename = "{batch}.safetensors",
        run_name = "run",
        callbacks = { rank_zeros_own() },
        save_interval = "2ba",
        save_num_checkpoints_to_keep = 2,
      })
    end
    scenarios["resumed " .. name] = function(folder)
      local path = ("%s/%s/4.safetensors"):format(folder, name)
      return subjects.train(subject, strategy, { optimizers = adam(), load_path = path })
    end
  end
end

function scenarios.again(folder)
  return subjects.train("gpt", "FULL_SHARD", {
    optimizers = adam(),
    save_folder = folder .. "/gpt FULL_SHARD",
    save_filename = "{batch}.safetensors",
    run_name = "run",
    autoresume = true,
  })
end

return scenarios
