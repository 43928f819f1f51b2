local etude = require("etude")
local nn = etude.nn

local function names(iterator)
  local found = {}
  for name in iterator do
    found[#found + 1] = name
  end
  return found
end

local function holding(fields)
  local module = nn.module("Holder")()
  for index = 1, #fields, 2 do
    module[fields[index]] = fields[index + 1]
  end
  return module
end

describe("a module's members", function()
  it("come in the order of assignment, under dotted names", function()
    local gain = nn.Parameter(etude.ones({ 2 }))
    local module = holding({ "z", nn.Linear(2, 2), "gain", gain, "a", nn.BatchNorm1d(2) })
    assert.are.same(
      { "z.weight", "z.bias", "gain", "a.weight", "a.bias" },
      names(module:named_parameters())
    )
    assert.are.same(
      { "a.running_mean", "a.running_var", "a.num_batches_tracked" },
      names(module:named_buffers())
    )
    assert.are.same({ "", "z", "a" }, names(module:named_modules()))
    assert.are.equal(gain, module:parameters()[3])
  end)

  it("keep their place when replaced, and leave it when removed", function()
    local module = holding({ "a", nn.ReLU(), "b", nn.ReLU(), "c", nn.ReLU() })
    module.a, module.b = nn.Linear(1, 1), nil
    assert.are.same({ "a", "c" }, names(module:named_children()))
    module.b = nn.Tanh()
    assert.are.same({ "a", "b", "c" }, names(module:named_children()))
  end)

  it("are found in lists and tables, with positions named from 0", function()
    local blocks = {}
    for index = 1, 11 do
      blocks[index] = nn.Identity()
    end
    local module = holding({ "blocks", blocks, "heads", { b = nn.ReLU(), a = { nn.ReLU() } } })
    local found = names(module:named_children())
    assert.are.same({ "blocks.0", "blocks.1", "blocks.2" }, { table.unpack(found, 1, 3) })
    assert.are.same({ "blocks.10", "heads.a.0", "heads.b" }, { table.unpack(found, 11) })
  end)

  it("include a trainable tensor, but not a plain one", function()
    local module = holding({ "plain", etude.ones({ 1 }), "own", etude.ones({ 1 }):requires_grad() })
    assert.are.same({ "own" }, names(module:named_parameters()))
    assert.is_nil(module:state_dict().plain)
  end)

  it("count a tied weight once, and add up its gradients", function()
    local first, second = nn.Linear(1, 1, { bias = false }), nn.Linear(1, 1, { bias = false })
    second.weight = first.weight
    first.weight:detach():fill_(3)
    local net = nn.Sequential({ first, second })
    net(etude.ones({ 1, 1 })):sum():backward()
    assert.are.same({ "0.weight" }, names(net:named_parameters()))
    assert.are.same({ { 6 } }, first.weight.grad:totable())
    assert.are.equal(3, net:state_dict()["1.weight"]:item())
  end)

  it("count a shared module once", function()
    local layer = nn.Linear(2, 2)
    local net = nn.Sequential({ layer, nn.ReLU(), layer })
    assert.are.same({ "", "0", "1" }, names(net:named_modules()))
    assert.are.equal(2, #net:parameters())
    assert.is_true(etude.is_tensor(net:state_dict()["2.bias"]))
  end)

  it("may point back to their parent", function()
    local parent = holding({ "child", nn.Linear(1, 1) })
    parent.child.owner = parent
    assert.are.same({ "child.weight", "child.bias" }, names(parent:named_parameters()))
  end)

  it("cannot hide a method", function()
    for _, value in ipairs({ nn.ReLU(), { nn.ReLU() }, true }) do
      assert.error_matches(function()
        holding({ "modules", value })
      end, "Holder cannot have a field named 'modules'")
    end
  end)

  it("cannot lie at position 0 or past a gap", function()
    local net = nn.Sequential({ nn.ReLU() })
    for _, position in ipairs({ 0, 3 }) do
      assert.error_matches(function()
        net[position] = nn.Tanh()
      end, "Sequential has no position " .. position)
    end
    table.insert(net, 1, nn.Tanh())
    assert.are.equal("Sequential()\n  0: Tanh()\n  1: ReLU()", tostring(net))
  end)
end)

describe("a module", function()
  it("derives from another class", function()
    local Doubled = nn.module("Doubled", nn.Linear)
    function Doubled:forward(x)
      return nn.Linear.forward(self, x) * 2
    end
    local layer = Doubled(1, 1)
    layer:load_state_dict({ weight = etude.tensor({ { 3.0 } }), bias = etude.tensor({ 1.0 }) })
    assert.are.equal(14, layer(etude.tensor({ { 2.0 } })):item())
    assert.is_true(nn.is_instance(layer, nn.Linear))
    assert.is_false(nn.is_instance(nn.Linear(1, 1), Doubled))
    assert.error_matches(function()
      nn.module("Wrong", layer)
    end, "Wrong must derive from a class of module, but got a Doubled")
  end)

  it("passes its mode down", function()
    local net = holding({ "blocks", { nn.Sequential({ nn.Dropout() }) } })
    local dropout = net.blocks[1][1]
    assert.is_true(dropout.training)
    assert.are.equal(net, net:eval())
    assert.is_false(dropout.training)
    net:train()
    assert.is_true(dropout.training)
  end)

  it("gives each module its own mode back after eval_until_closed", function()
    local net = nn.Sequential({ nn.Dropout(), nn.BatchNorm1d(1):eval() })
    do
      local _ <close> = net:eval_until_closed()
      assert.is_false(net[1].training)
    end
    assert.are.same({ true, true, false }, { net.training, net[1].training, net[2].training })
  end)

  it("applies a function to children before parents, once each", function()
    local shared, visited = nn.ReLU(), {}
    holding({ "a", nn.Sequential({ shared, nn.Tanh() }), "b", shared }):apply(function(module)
      visited[#visited + 1] = module.class_name
    end)
    assert.are.same({ "ReLU", "Tanh", "Sequential", "Holder" }, visited)
  end)

  it("freezes and thaws, and a frozen parameter is still one", function()
    local net = nn.Sequential({ nn.Linear(2, 2):requires_grad(false), nn.Linear(2, 1) })
    net(etude.ones({ 3, 2 })):sum():backward()
    assert.is_nil(net[1].bias.grad)
    assert.are.equal(3, net[2].bias.grad:item())
    assert.are.equal(4, #net:parameters())

    net:requires_grad():zero_grad()
    assert.is_nil(net[2].bias.grad)
    net(etude.ones({ 3, 2 })):sum():backward()
    assert.is_true(etude.is_tensor(net[1].bias.grad))
  end)

  it("converts its floats in place", function()
    local norm = nn.BatchNorm1d(2)
    local weight = norm.weight
    norm:to("float64")
    assert.are.equal("float64", weight:dtype())
    assert.are.equal("float64", norm.running_var:dtype())
    assert.are.equal("int64", norm.num_batches_tracked:dtype())
    norm(etude.randn({ 3, 2 }, "float64")):sum():backward()
    assert.are.same({ 3, 3 }, norm.bias.grad:totable())
    assert.error_matches(function()
      norm:to("int64")
    end, "the type must be one of 'float16'")
  end)

  it("prints a line for each use of a layer, indented by depth", function()
    local relu = nn.ReLU()
    local body = nn.Sequential({ nn.Conv2d(1, 2, { 3, 5 }), relu, nn.MaxPool2d(2), relu })
    local expected = {
      "Holder()",
      "  body: Sequential()",
      "    body.0: Conv2d(1 -> 2, 3x5, stride 1x1, padding 0x0)",
      "    body.1: ReLU()",
      "    body.2: MaxPool2d(2x2, stride 2x2)",
      "    body.3: ReLU()",
      "  heads.0: Linear(4 -> 2)",
    }
    local net = holding({ "body", body, "heads", { nn.Linear(4, 2) } })
    assert.are.equal(table.concat(expected, "\n"), tostring(net))
  end)

  it("lets only what it returns or keeps outlive the call", function()
    local module = holding({})
    function module:forward(x)
      self.lost, self.kept = x + 1, (x + 2):keep()
      return { inner = { x + 3 } }
    end
    assert.are.equal(3, module(etude.zeros({})).inner[1]:item())
    assert.are.equal(2, module.kept:item())
    assert.are.same({}, module:state_dict())
    assert.error_matches(function()
      module.lost:item()
    end, "call :keep%(%)")
  end)
end)
