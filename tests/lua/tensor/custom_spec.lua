local etude = require("etude")

local cube = etude.operator("cube", {
  forward = function(x)
    return x * x * x, x
  end,
  backward = function(gradient, x)
    return gradient * 3 * x * x
  end,
})

local function leaf(values)
  return etude.tensor(values):requires_grad()
end

local function with_backward(backward)
  return etude.operator("mine", {
    forward = function(x)
      return x * 2
    end,
    backward = backward,
  })
end

describe("etude.operator", function()
  it("takes part in the gradient graph like any other", function()
    local x = leaf({ 1.0, 2.0 })
    local y = cube(x * 2) + x
    y:sum():backward()
    assert.are.same({ 9, 66 }, y:totable())
    assert.are.same({ 25, 97 }, x.grad:totable()) -- 24 x^2 + 1
  end)

  it("uses the given gradient and not that of forward's parts", function()
    local straight_through = etude.operator("straight_through", {
      forward = etude.round,
      backward = function(gradient)
        return gradient
      end,
    })
    local x = leaf({ 0.4, 1.6 })
    local y = straight_through(x);
    (y * etude.tensor({ 3.0, 5.0 })):sum():backward()
    assert.are.same({ 0, 2 }, y:totable())
    assert.are.same({ 3, 5 }, x.grad:totable())
  end)

  it("may return its input, and mix numbers with tensors", function()
    local reverse = etude.operator("reverse", {
      forward = function(factor, x, _)
        return x, nil, factor
      end,
      backward = function(gradient, _, factor)
        return nil, gradient * -factor, nil
      end,
    })
    local x, unused = leaf({ 1.0 }), leaf({ 1.0 })
    reverse(4, x, unused):backward()
    assert.are.same({ -4 }, x.grad:totable())
    assert.is_nil(unused.grad)
  end)

  it("works in a Trainer, and after its coroutine has gone", function()
    local x = leaf({ 2.0 })
    local y = coroutine.wrap(cube)(x)
    collectgarbage()
    coroutine.wrap(y.backward)(y)
    assert.are.same({ 12 }, x.grad:totable())

    local Cubed = etude.model("Cubed")
    function Cubed:init()
      self.w = etude.nn.Parameter(etude.tensor({ 2.0 }))
    end
    function Cubed:forward()
      return cube(self.w)
    end
    function Cubed.loss(_, outputs)
      return outputs:sum()
    end
    local model, samples = Cubed(), etude.data.tensors({ input = etude.zeros({ 1 }) })
    etude
      .Trainer({
        model = model,
        train_dataloader = etude.data.Loader(samples, { batch_size = 1 }),
        optimizers = etude.optim.SGD({ lr = 0.125 }),
        max_duration = "1ba",
      })
      :fit()
    assert.are.equal(0.5, model.w:item())
  end)

  it("notices that a saved tensor was overwritten", function()
    local x = leaf({ 1.0 }) * 1
    local y = cube(x)
    etude.no_grad(x.add_, x, 1)
    assert.error_matches(function()
      y:backward()
    end, "the gradient of cube needs a float32%[1%] that has since been overwritten")
  end)

  for message, backward in pairs({
    ["the backward of mine failed: .*oops"] = function()
      error("oops")
    end,
    ["mine: input 1 is float32%[2%], but backward gave it a gradient of float32%[%]"] = etude.sum,
    ["it must give 1 gradients, with nil for none, but gave 0"] = function() end,
    ["gradient 1 is 7, not a tensor"] = function()
      return 7
    end,
  }) do
    it("reports: " .. message, function()
      local x = leaf({ 1.0, 2.0 })
      assert.error_matches(function()
        with_backward(backward)(x):sum():backward()
      end, message)
      assert.is_nil(x.grad)
      assert.is_true(etude.is_grad_enabled())
    end)
  end

  it("lets backward recover from an operator's error", function()
    local x = leaf({ 1.0, 2.0 })
    with_backward(function(gradient)
        assert.is_false(pcall(etude.add, gradient, etude.zeros({ 3 })))
        return gradient
      end)(x)
      :sum()
      :backward()
    assert.are.same({ 1, 1 }, x.grad:totable())
  end)

  it("lets go of what it saved, with or without backward", function()
    local alive = setmetatable({}, { __mode = "k" })
    local saving = etude.operator("saving", {
      forward = function(x)
        local note = {}
        alive[note] = true
        return x * 1, note
      end,
      backward = etude.neg,
    })
    saving(leaf({ 1.0 }))
    saving(etude.ones({ 1 }))
    for _ = 1, 3 do
      collectgarbage()
      etude.flush()
    end
    assert.is_nil(next(alive))
  end)
end)
