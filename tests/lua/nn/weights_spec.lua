local etude = require("etude")
local nn = etude.nn

local function network()
  return nn.Sequential({ nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3), nn.Flatten(), nn.Linear(3, 2) })
end

local function values_of(module)
  local values = {}
  for name, tensor in pairs(module:state_dict()) do
    values[name] = tensor:totable()
  end
  return values
end

describe("state_dict", function()
  it("has PyTorch's names and shapes", function()
    local described = {}
    for name, tensor in pairs(network():state_dict()) do
      described[name] = tensor:describe()
      assert.is_false(tensor:needs_grad())
    end
    assert.are.same({
      ["0.weight"] = "float32[3, 2, 2, 2]",
      ["0.bias"] = "float32[3]",
      ["1.weight"] = "float32[3]",
      ["1.bias"] = "float32[3]",
      ["1.running_mean"] = "float32[3]",
      ["1.running_var"] = "float32[3]",
      ["1.num_batches_tracked"] = "int64[]",
      ["3.weight"] = "float32[2, 3]",
      ["3.bias"] = "float32[2]",
    }, described)
  end)

  it("shares the module's storage", function()
    local layer = nn.Linear(1, 1)
    layer:state_dict().bias:fill_(7)
    assert.are.equal(7, layer.bias:item())
  end)
end)

describe("load_state_dict", function()
  it("copies weights and statistics into the tensors that the module has", function()
    local source, copy, x = network(), network(), etude.randn({ 4, 2, 2, 2 })
    local weight = copy[1].weight
    source(x)
    assert.are_not.same(values_of(source), values_of(copy))
    copy:load_state_dict(source:state_dict())
    assert.are.same(values_of(source), values_of(copy))
    assert.are.same(source:eval()(x):totable(), copy:eval()(x):totable())
    assert.are.equal(weight, copy[1].weight)

    source:state_dict()["3.bias"]:fill_(9)
    assert.are_not.same({ 9, 9 }, copy[4].bias:totable())
  end)

  it("converts types", function()
    local layer = nn.Linear(1, 1, { bias = false })
    layer:load_state_dict({ weight = etude.tensor({ { 0.5 } }, "float64") })
    assert.are.equal("float32", layer.weight:dtype())
    assert.are.equal(0.5, layer.weight:item())
  end)

  it("lists the names that do not match, and refuses them unless told otherwise", function()
    local layer, given = nn.Linear(1, 1), { weight = etude.ones({ 1, 1 }), gain = etude.ones({}) }
    assert.error_matches(function()
      layer:load_state_dict(given)
    end, "missing: bias; unexpected: gain")
    assert.are_not.equal(1, layer.weight:item())
    assert.are.same(
      { missing_keys = { "bias" }, unexpected_keys = { "gain" } },
      layer:load_state_dict(given, { strict = false })
    )
    assert.are.equal(1, layer.weight:item())
  end)

  it("changes nothing if one value does not fit", function()
    local misfits = { { etude.ones({ 1 }), "a tensor, float32[1]" }, { { 1, 2 }, "a table" } }
    for _, case in ipairs(misfits) do
      local net, given = network(), network():state_dict()
      local before = values_of(net)
      given["3.weight"] = case[1]
      assert.error_matches(function()
        net:load_state_dict(given)
      end, "3.weight is float32[2, 3], but got " .. case[2], 1, true)
      assert.are.same(before, values_of(net))
    end
  end)

  it("takes a count that was saved as a float", function()
    local given = nn.BatchNorm1d(1):state_dict()
    given.num_batches_tracked = etude.tensor(5.0)
    local norm = nn.BatchNorm1d(1)
    norm:load_state_dict(given)
    assert.are.equal(5, norm.num_batches_tracked:item())
  end)

  it("refuses a module in place of its weights", function()
    assert.error_matches(function()
      network():load_state_dict(network())
    end, "needs a table of tensors, but got a Sequential")
  end)
end)

describe("a plain tensor assigned over a member", function()
  it("is saved in place of a buffer", function()
    local norm = etude.nn.BatchNorm1d(2)
    norm.running_mean = etude.tensor({ 3.0, 4.0 })
    assert.are.same({ 3, 4 }, norm:state_dict().running_mean:totable())
  end)

  it("is refused in place of a parameter", function()
    local layer = etude.nn.Linear(1, 1)
    layer.weight = etude.ones({ 1, 1 })
    assert.error_matches(function()
      layer:parameters()
    end, "has replaced Linear's parameter 'weight'")
  end)
end)
