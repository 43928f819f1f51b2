local etude = require("etude")
local runs = require("support.runs")
local transformers = require("algorithms.transformers")
local nn = etude.nn

local NORMS = {
  LayerNorm = function()
    return nn.LayerNorm(8)
  end,
  GroupNorm = function()
    return nn.GroupNorm(2, 8)
  end,
}

for kind, new_norm in pairs(NORMS) do
  local Method, name = etude.algorithms["LowPrecision" .. kind], "low_precision_" .. kind:lower()
  local apply = etude.functional["apply_" .. name]

  local function new_trainer(method, options)
    local model = etude.Regressor(nn.Sequential({ nn.Linear(8, 8), new_norm() }))
    local columns = { input = etude.randn({ 4, 8 }), target = etude.randn({ 4, 8 }) }
    return transformers.trainer(model, columns, { method }, options)
  end

  describe("LowPrecision" .. kind, function()
    it("answers in 16 bits, within rounding of float32, and only under autocast", function()
      etude.seed(0)
      local model, x = nn.Sequential({ new_norm() }), etude.randn({ 6, 8 })
      model[1].weight:detach():uniform_(0.5, 1.5)
      model[1].bias:detach():uniform_(-1, 1)
      local expected = model(x)
      expected:square():sum():backward()
      local gradient = model[1].weight.grad:clone()
      assert.are.equal("float32", etude.autocast("bfloat16", model, x):dtype())

      assert.are.equal(1, apply(model))
      assert.are.equal(0, apply(model))
      assert.are.same(expected:totable(), model(x):totable())
      for dtype, rounding in pairs({ bfloat16 = 2 ^ -8, float16 = 2 ^ -11 }) do
        model:zero_grad()
        local y = etude.autocast(dtype, model, x)
        y:float():square():sum():backward()
        assert.are.equal(dtype, y:dtype())
        assert.is_near(0, transformers.distance(expected, y), 8 * rounding)
        assert.are.equal("float32", model[1].weight.grad:dtype())
        assert.is_near(0, transformers.distance(gradient, model[1].weight.grad), 64 * rounding)
      end
    end)

    it("warns and does nothing in fp32, until a fit has mixed precision", function()
      local warnings, trainer = runs.warnings(function()
        return new_trainer(Method())
      end)
      assert.matches(name .. " does nothing in fp32", table.concat(warnings))
      assert.are.same({}, etude.surgery.record(trainer.state.model))
      runs.warnings(function()
        trainer:fit({ precision = "amp_bf16" })
      end)
      assert.are.equal(name, etude.surgery.record(trainer.state.model)[1].name)
    end)

    it("acts at the event that it is given", function()
      for index, event in ipairs({ "before_load", "after_load" }) do
        local recorder, seen = runs.recorder({ "before_load", "after_load" }, function(state)
          return #etude.surgery.record(state.model)
        end)
        runs.warnings(function()
          new_trainer(
            Method({ apply_at = event }),
            { precision = "amp_bf16", callbacks = recorder }
          )
        end)
        assert.are.same({ 2 - index, 1 }, seen)
      end
    end)

    it("warns when there is no such norm", function()
      local warnings = runs.warnings(function()
        apply(nn.Sequential({ nn.RMSNorm(8) }))
      end)
      assert.matches("it has no " .. kind, table.concat(warnings))
    end)
  end)
end
