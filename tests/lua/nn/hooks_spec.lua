local etude = require("etude")
local nn = etude.nn

describe("hooks", function()
  it("replace inputs and outputs, in the order of registration", function()
    local layer = nn.ReLU()
    layer:register_forward_pre_hook(function(_, x)
      return x - 3
    end)
    layer:register_forward_hook(function(_, inputs, y)
      return y + inputs[1]
    end)
    layer:register_forward_hook(function(_, _, y)
      return y * 10
    end)
    assert.are.same({ -20, 40 }, layer(etude.tensor({ 1.0, 5.0 })):totable())
  end)

  it("only watch if they return nothing, and pass on several values", function()
    local layer, seen = nn.Identity(), nil
    layer:register_forward_pre_hook(function() end)
    layer:register_forward_hook(function(module, inputs, ...)
      seen = { module == layer, inputs.n, select("#", ...) }
    end)
    assert.are.same({ n = 3, 1, nil, 3 }, table.pack(layer(1, nil, 3)))
    assert.are.same({ true, 3, 3 }, seen)
  end)

  it("can remove themselves, and be removed twice", function()
    local layer, calls, handle = nn.Identity(), {}, nil
    handle = layer:register_forward_hook(function()
      calls[#calls + 1] = "once"
      handle:remove()
    end)
    layer:register_forward_hook(function()
      calls[#calls + 1] = "always"
    end)
    layer(1)
    handle:remove()
    layer(1)
    assert.are.same({ "once", "always", "always" }, calls)
  end)

  it("can keep an inner layer's output", function()
    local net, features = nn.Sequential({ nn.ReLU(), nn.Sigmoid() }), nil
    net[1]:register_forward_hook(function(_, _, y)
      features = y:keep()
    end)
    net(etude.tensor({ -1.0, 2.0 }))
    assert.are.same({ 0, 2 }, features:totable())
  end)

  it("must be functions", function()
    assert.error_matches(function()
      nn.ReLU():register_forward_hook("print")
    end, "a hook must be a function, but is 'print'")
  end)
end)
