local command = require("support.command")
local etude = require("etude")
local optim = etude.optim
local tables = require("etude.tables")

local HALVES = { 0.5, 0.5 }

-- A weight of 1 takes one step for each gradient, at a rate of 0.1.
local WORKED = {
  { "SGD", { weight_decay = 0.5 }, { 2 }, 1 - 0.1 * 2.5 },
  { "SGD", { momentum = 0.5, dampening = 0.5 }, { 2, 4 }, 1 - 0.1 * (2 + 3) },
  { "SGD", { momentum = 0.5, nesterov = true }, { 2, 4 }, 1 - 0.1 * (3 + 6.5) },
  { "DecoupledSGDW", { weight_decay = 5e-4 }, { 2 }, 0.9995 - 0.1 * 2 },
  { "DecoupledSGDW", { weight_decay = 5e-4 }, { 2 }, 0.99975 - 0.05 * 2, multiplier = 0.5 },
  { "DecoupledSGDW", { weight_decay = 5e-4, lr = 0 }, { 2 }, 0.9995 },
  { "Adam", { betas = HALVES }, { 2, -2 }, 1 - 0.1 * (1 - 1 / 3) },
  { "Adam", { betas = HALVES }, { 4, 0 }, 0.9 - 0.1 * (4 / 3) / math.sqrt(16 / 3) },
  { "Adam", { betas = HALVES, amsgrad = true }, { 4, 0 }, 0.9 - 0.1 * (4 / 3) / math.sqrt(32 / 3) },
  { "Adam", { weight_decay = 3, eps = 2 }, { -1 }, 1 - 0.1 * 2 / (2 + 2) },
  { "AdamW", { weight_decay = 0.5 }, { 2 }, 0.95 - 0.1 },
  { "DecoupledAdamW", { weight_decay = 5e-4 }, { 2 }, 0.99975 - 0.05, multiplier = 0.5 },
  { "RMSprop", { alpha = 0.75, eps = 1 }, { 2 }, 1 - 0.1 * 2 / (1 + 1) },
  { "RMSprop", { alpha = 0.75, momentum = 0.5 }, { 2, 1 }, 1 - 0.1 * (2 + 2) },
  { "RMSprop", { alpha = 0.5, centered = true }, { 2 }, 1 - 0.1 * 2 / math.sqrt(2 - 1) },
  { "RAdam", {}, { 2, 2, 2, 2, 2 }, 1 - 0.1 * 10 },
  -- At step 6 the length is 5.99417 of at most 1999, so the rectifier is 0.025821.
  { "RAdam", {}, { 2, 2, 2, 2, 2, 2 }, 1 - 0.1 * (10 + 0.025821) },
  { "RAdam", { weight_decay = 0.5, decoupled_weight_decay = true }, { 2, 2 }, 0.75 * 0.95 - 0.2 },
}

local NAMES = { "SGD", "DecoupledSGDW", "Adam", "AdamW", "DecoupledAdamW", "RMSprop", "RAdam" }

local function step_with(optimizer, gradients)
  for name, value in pairs(gradients) do
    local parameter = optimizer.target[name]
    parameter.grad = etude.full(parameter:shape(), value + 0.0)
  end
  optimizer:step()
end

local function one(dtype)
  return etude.ones({ 1 }):to(dtype or "float32"):requires_grad()
end

describe("the built-in optimizers", function()
  for number, case in ipairs(WORKED) do
    local name, options, gradients, expected = table.unpack(case)
    -- float64 runs on the reference kernels, and float32 on the vector ones.
    for _, dtype in ipairs({ "float32", "float64" }) do
      it(("give the worked result %d, for %s in %s"):format(number, name, dtype), function()
        local optimizer = optim[name](tables.merge({ lr = 0.1 }, options)):bind({ w = one(dtype) })
        optimizer:scale_lr(case.multiplier or 1)
        for _, gradient in ipairs(gradients) do
          step_with(optimizer, { w = gradient })
        end
        assert.near(expected, optimizer.target.w:item(), 5e-7)
      end)
    end
  end

  for _, name in ipairs(NAMES) do
    it("leave all of " .. name .. " as it was after a gradient that is not finite", function()
      local options = { lr = 0.1, momentum = optim[name].schema.momentum and 0.9 }
      local optimizer = optim[name](options):bind({ a = one(), b = one() })
      local function snapshot()
        local values = {}
        for key, entry in pairs(optimizer:state_dict().parameters) do
          values[key] = optimizer.target[key]:item()
          for field, tensor in pairs(entry.state) do
            values[key .. "." .. field] = tensor:item()
          end
        end
        return values
      end
      step_with(optimizer, { a = 1, b = 2 })
      local before = snapshot()

      for _, bad in ipairs({ math.huge, 0 / 0 }) do
        assert.error_matches(function()
          step_with(optimizer, { a = 1, b = bad })
          etude.synchronize()
        end, "'b'")
        assert.are.same(before, snapshot())
      end
      step_with(optimizer, { a = 1, b = 2 })
      assert.are.equal(2, snapshot()["a.step"])
    end)
  end

  it("keep centered RMSprop finite when a gradient never changes", function()
    local w = etude.ones({ 64 }):requires_grad()
    local optimizer = optim.RMSprop({ alpha = 0.6, centered = true }):bind({ w })
    for _ = 1, 100 do
      w.grad = (etude.arange(64) + 1):float() / 7
      optimizer:step()
    end
    assert.is_true(w:isfinite():all():item())
  end)

  it("row 20: shrink by 0.99999 as AdamW, but by 0.99 and with a warning when decoupled", function()
    local status, stdout, stderr = command.run_source([[
      local etude = require("etude")
      etude.optim.DecoupledAdamW()
      etude.optim.DecoupledSGDW({ lr = 0.1, weight_decay = 0.02, groups = { { match = "bias" } } })
      for _, name in ipairs({ "AdamW", "DecoupledAdamW" }) do
        local w = etude.ones({ 1 }):requires_grad()
        w.grad = etude.zeros({ 1 })
        etude.optim[name]({ lr = 0.001, weight_decay = 0.01 }):bind({ w }):step()
        print(("%.6f"):format(w:item()))
      end
    ]])
    assert.are.equal(0, status, stderr)
    assert.are.equal("0.999990\n0.990000\n", stdout)
    assert.matches("DecoupledSGDW: weight_decay = 0.02 ", stderr)
    assert.matches("DecoupledAdamW: weight_decay = 0.01 .* = 1e%-05", stderr)
    assert.are.equal(2, select(2, stderr:gsub("weight_decay = ", "")))
  end)
end)
