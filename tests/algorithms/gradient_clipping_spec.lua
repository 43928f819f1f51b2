local GradientClipping = require("etude.algorithms.gradient_clipping")
local etude = require("etude")

local function clipping(kind, threshold)
  return GradientClipping({ clipping_type = kind, clipping_threshold = threshold })
end

local function parameter(weights, gradient, dtype)
  local tensor = etude.tensor(weights, dtype or "float32"):requires_grad()
  tensor.grad = etude.tensor(gradient, dtype or "float32")
  return tensor
end

local function assert_near(expected, tensor, tolerance)
  local gap = (tensor:double() - etude.tensor(expected, "float64")):abs():max():item()
  assert.is_true(gap < (tolerance or 1e-6), tostring(tensor))
end

describe("GradientClipping", function()
  it("scales by the norm of all trainable gradients together", function()
    local a, b = parameter({ 0 }, { 3 }), parameter({ 0 }, { -4 })
    local frozen = parameter({ 0 }, { 100 }):requires_grad(false)
    local unused = etude.zeros({ 1 }):requires_grad()
    clipping("norm", 10):clip({ unused, a, frozen, b })
    assert.are.same({ 3, -4 }, { a.grad:item(), b.grad:item() })
    clipping("norm", 1):clip({ unused, a, frozen, b })
    assert_near({ 0.6, -0.8 }, etude.cat({ a.grad, b.grad }))
  end)

  it("takes the norm of float16 gradients whose squares overflow", function()
    local w = parameter({ 0, 0 }, { 3000, 4000 }, "float16")
    clipping("norm", 1):clip({ w })
    assert_near({ 0.6, 0.8 }, w.grad, 1e-3)
  end)

  it("clamps each element by value", function()
    local w = parameter({ 0, 0, 0 }, { 3, -4, 0.5 })
    clipping("value", 1):clip({ w })
    assert.are.same({ 1, -1, 0.5 }, w.grad:totable())
  end)

  it("limits each unit by its own weights, and lets a zero bias learn", function()
    local weight = parameter({ { 3, 4 }, { 6, 8 }, { 0, 0 } }, { { 0, 2 }, { 0.3, 0.4 }, { 0, 0 } })
    local bias = parameter({ 0, 0 }, { 3, 4 })
    clipping("adaptive", 0.1):clip({ weight, bias })
    assert_near({ { 0, 0.5 }, { 0.3, 0.4 }, { 0, 0 } }, weight.grad)
    assert_near({ 0.6e-4, 0.8e-4 }, bias.grad, 1e-10)
  end)

  for _, kind in ipairs({ "norm", "value", "adaptive" }) do
    it("by " .. kind .. " leaves a gradient that is not finite to be reported by name", function()
      for _, bad in ipairs({ math.huge, 0 / 0 }) do
        local named = { a = parameter({ 1 }, { 3 }), b = parameter({ 1, 1 }, { 4, bad }) }
        clipping(kind, 1):clip({ named.a, named.b })
        assert.error_matches(function()
          etude.optim.SGD():bind(named):step()
          etude.synchronize()
        end, "'b'")
      end
    end)

    it("by " .. kind .. " neither runs the tape nor needs a new plan", function()
      local model = etude.nn.Linear(3, 2)
      local optimizer, method = etude.optim.SGD():bind(model), clipping(kind, 1)
      local settled
      for step = 1, 8 do
        optimizer:zero_grad()
        etude.scope(function()
          model(etude.ones({ 4, 3 }) * 10.0 ^ (2 - step)):sum():backward()
        end)
        local launches = etude.stats().launches
        method:after_train_batch({ model = model })
        assert.is_true(etude.info().eager or launches == etude.stats().launches)
        optimizer:step()
        settled = step == 2 and etude.stats().plans_built or settled
      end
      assert.are.equal(settled, etude.stats().plans_built)
    end)
  end

  for _, precision in ipairs({ "fp32", "amp_fp16" }) do
    for microbatch = 1, 2 do
      it(
        ("sees the true gradient in %s with microbatches of %d"):format(precision, microbatch),
        function()
          local layer = etude.nn.Linear(2, 1, { bias = false })
          layer:load_state_dict({ weight = etude.zeros({ 1, 2 }) })
          -- At w = 0 the mean gradient of (w . x - t)^2 is -2 t mean(x) = -(3, 4) / 64.
          local samples = etude.data.tensors({
            input = etude.tensor({ { 3.0, 0.0 }, { 0.0, 4.0 } }),
            target = etude.full({ 2, 1 }, 1 / 64),
          })
          local trainer = etude.Trainer({
            model = etude.Regressor(layer),
            train_dataloader = etude.data.Loader(samples, { batch_size = 2 }),
            optimizers = etude.optim.SGD({ lr = 64 }),
            algorithms = { clipping("norm", 1 / 64) },
            max_duration = "1ba",
            precision = precision,
            device_train_microbatch_size = microbatch,
            progress_bar = false,
          })
          trainer:fit()
          assert_near({ { 0.6, 0.8 } }, layer.weight, 1e-4)
        end
      )
    end
  end

  it("has no default threshold", function()
    assert.error_matches(function()
      GradientClipping({ clipping_type = "norm" })
    end, "needs clipping_threshold")
  end)
end)
