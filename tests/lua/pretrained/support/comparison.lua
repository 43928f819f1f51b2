-- Holds a model to a case that peer.py has recorded.
local command = require("support.command")
local etude = require("etude")
local suite = require("support.suite")

local comparison = {}

function comparison.run_peer(...)
  local script = suite.root .. "/tests/lua/pretrained/support/peer.py"
  command.output_of({ suite.torch_python, script, ... }, {
    timeout = 900,
    env = { PYTHONPATH = suite.root .. "/tests/support", PYTHONDONTWRITEBYTECODE = "1" },
  })
end

local function largest(tensor)
  return tensor:abs():max():item()
end

-- The largest difference, as a share of the largest expected value.
function comparison.error_of(actual, expected)
  local _ <close> = etude.scope()
  assert(actual:describe() == expected:describe(), actual:describe() .. expected:describe())
  return largest(actual:detach() - expected) / largest(expected)
end

-- Gives the error of the logits, and the worst of the parameters' gradients with its name. A key's
-- bias has no gradient but for rounding, so no scale counts as less than 1e-3 of the largest.
function comparison.errors(model, case)
  local batch = etude.load(case .. "/run.safetensors")
  local of_logits = comparison.error_of(model(batch), batch.logits)
  for name, parameter in model:named_parameters() do
    if batch["moved/" .. name] then -- see support/kinks.py
      parameter:detach():copy_(batch["moved/" .. name])
    end
  end
  model:loss(model(batch), batch):backward()

  local expected = etude.models.from_pretrained(case .. "/gradients"):state_dict()
  local least_scale, worst, worst_name = 0, -1, nil
  for name in model:named_parameters() do
    least_scale = math.max(least_scale, 1e-3 * etude.scope(largest, expected[name]))
  end
  for name, parameter in model:named_parameters() do
    local _ <close> = etude.scope()
    local scale = math.max(largest(expected[name]), least_scale)
    local share = largest(parameter.grad - expected[name]) / scale
    assert(share == share, name)
    if share > worst then
      worst, worst_name = share, name
    end
  end
  return of_logits, worst, worst_name
end

return comparison
