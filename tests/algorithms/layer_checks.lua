-- What the specs of the methods that change convolutional layers have in common.
local assert = require("luassert")
local etude = require("etude")
local runs = require("support.runs")
local tables = require("etude.tables")

local checks = {}

function checks.assert_near(expected, actual, tolerance, label)
  expected = etude.is_tensor(expected) and expected or etude.tensor(expected, "float32")
  assert.are.same(expected:shape(), actual:shape(), label)
  assert.is_near(0, (actual - expected):abs():max():item(), tolerance or 1e-5, label)
end

function checks.names(model)
  return tables.sorted_keys(model:state_dict())
end

function checks.assert_finds_nothing(apply, model, options, reason)
  local warnings, count = runs.warnings(function()
    return apply(model, options)
  end)
  assert.are.equal(0, count)
  assert.are.equal(1, #warnings)
  assert.matches("nothing to change.*" .. reason, warnings[1])
end

-- What a method logs as it changes the model.
function checks.hyperparameters(method, model)
  local logger = etude.loggers.InMemory()
  etude.Trainer({ model = etude.Classifier(model), algorithms = method, loggers = logger }):close()
  return logger.hyperparameters
end

return checks
