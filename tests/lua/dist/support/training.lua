local etude = require("etude")
local subjects = require("lua.dist.support.subjects")

local scenarios = {}
local SUBJECTS = { "gpt", "resnet", require("support.suite").long and "resnet20" or nil }

for _, strategy in ipairs(subjects.STRATEGIES) do
  for _, subject in ipairs(SUBJECTS) do
    scenarios[subject .. " " .. strategy] = function()
      return subjects.train(subject, strategy)
    end
  end
  scenarios["microbatches " .. strategy] = function()
    return subjects.train("gpt", strategy, { device_train_microbatch_size = 2 })
  end
  scenarios["auto " .. strategy] = function()
    return subjects.train("gpt", strategy, { device_train_microbatch_size = "auto" })
  end
  scenarios["bfloat16 " .. strategy] = function()
    local config = subjects.parallelism(strategy, { reduce_dtype = "bfloat16" })
    return subjects.train("gpt", strategy, { parallelism_config = config })
  end
  for name, settings in pairs({ AdamW = { lr = 1e-3, eps = 1e-4 }, Muon = { lr = 1e-3 } }) do
    scenarios[name .. " " .. strategy] = function()
      return subjects.train("gpt", strategy, { optimizers = etude.optim[name](settings) })
    end
  end
end

return scenarios
