local etude = require("etude")
local methods = require("lua.surgery.methods")
local runs = require("support.runs")
local warnings_of = require("support.small_run").warnings_of

local nn, surgery = etude.nn, etude.surgery

local Holder = nn.module("Holder")
function Holder:init(fields)
  for _, name in ipairs(require("etude.tables").sorted_keys(fields)) do
    self[name] = fields[name]
  end
end

local Doubled = nn.module("Doubled", nn.Linear)
function Doubled:forward(x)
  return nn.Linear.forward(self, x) * 2
end

local function doubled(linear)
  return surgery.adopt(linear, Doubled)
end

local function redrawn(linear)
  return nn.Linear(linear.in_features, linear.out_features)
end

describe("surgery.replace", function()
  it("offers subclasses too, in order, and counts only those that are changed", function()
    local model =
      nn.Sequential({ nn.Linear(2, 2), nn.Sequential({ Doubled(2, 2) }), nn.Linear(2, 2) })
    local offered = {}
    local count = surgery.replace(model, {
      Linear = function(linear, index, name)
        offered[#offered + 1] = index .. ":" .. name
        return index > 0 and linear or nil
      end,
    })
    assert.are.same({ "0:0", "1:1.0", "2:2" }, offered)
    assert.are.equal(2, count)
  end)

  it("replaces a shared module once, under every name and in plain lists", function()
    local shared = nn.Linear(2, 2)
    local model = Holder({ a = shared, b = shared, c = { { shared } }, d = Holder({ e = shared }) })
    assert.are.equal(1, surgery.replace(model, { [nn.Linear] = redrawn }))
    assert.are_not.equal(shared, model.a)
    for _, other in ipairs({ model.b, model.c[1][1], model.d.e }) do
      assert.are.equal(model.a, other)
    end
  end)

  it("keeps tensors, names and ties through adopt, and warns of a tie that is broken", function()
    local model = nn.Sequential({ nn.Linear(2, 2, { bias = false }), nn.Linear(2, 2) })
    model[2].weight = model[1].weight
    local weight, x = model[1].weight, etude.ones({ 1, 2 })
    local before = model[1](x)
    assert.are.equal("", (warnings_of(function()
      surgery.replace(model, { [nn.Linear] = doubled })
    end)))
    assert.are.equal("0.weight 1.bias 1.weight", methods.names(model))
    assert.are.equal(weight, model[2].weight)
    assert.are.same((before * 2):totable(), model[1](x):totable())

    assert.matches("untied '1.weight' from '0.weight'", (warnings_of(function()
      surgery.replace(model, { [nn.Linear] = redrawn })
    end)))
  end)

  it("passes on the mode, the type, frozen flags and hooks", function()
    local model = nn.Sequential({ nn.Linear(2, 2), nn.Linear(2, 2):requires_grad(false) })
    model:to("float64")[1]:eval().bias:requires_grad(false)
    local calls = 0
    local handle = model[1]:register_forward_hook(function()
      calls = calls + 1
    end)
    surgery.replace(model, {
      [nn.Linear] = function(linear, index)
        return index == 0 and redrawn(linear) or nn.Sequential({ redrawn(linear) })
      end,
    })
    assert.are.same({ false, true }, { model[1].training, model[2][1].training })
    assert.are.same({ true, false }, { model[1].weight:needs_grad(), model[1].bias:needs_grad() })
    assert.is_false(model[2][1].weight:needs_grad())
    model(etude.ones({ 1, 2 }, "float64"))
    handle.remove()
    model(etude.ones({ 1, 2 }, "float64"))
    assert.are.equal(1, calls)
  end)

  it("follows children into their parent's replacement, and skips those that it drops", function()
    local model =
      nn.Sequential({ Holder({ a = nn.Linear(2, 2) }), Holder({ a = nn.Linear(2, 2) }) })
    local count = surgery.replace(model, {
      [Holder] = function(holder, index)
        return index == 0 and nn.Sequential({ holder.a }) or nn.Identity()
      end,
      [nn.Linear] = doubled,
    })
    assert.are.equal(3, count)
    assert.are.equal("Doubled", model[1][1].class_name)
  end)

  it("searches replacements only on request, and never without end", function()
    local policies = { [nn.Linear] = doubled }
    policies[nn.ReLU] = function()
      return nn.Sequential({ nn.Linear(2, 2) })
    end
    local deep = { recurse_on_replacements = true }
    assert.are.equal(1, surgery.replace(nn.Sequential({ nn.ReLU() }), policies))
    assert.are.equal(2, surgery.replace(nn.Sequential({ nn.ReLU() }), policies, deep))
    policies[nn.Linear] = policies[nn.ReLU]
    assert.error_matches(function()
      surgery.replace(nn.Sequential({ nn.ReLU() }), policies, deep)
    end, "does not end")
  end)

  it("leaves the root alone, and warns that nothing changed", function()
    local warnings, count = warnings_of(function()
      return surgery.replace(nn.Linear(2, 2), { [nn.Linear] = doubled })
    end)
    assert.are.equal(0, count)
    assert.matches("has changed nothing in Linear", warnings)
  end)

  it("refuses two policies for one module, and what is no policy or no module", function()
    for message, policies in pairs({
      ["Doubled and Linear both replace '0'"] = { [nn.Linear] = redrawn, [Doubled] = redrawn },
      ["must return a module or nothing, but gave 'a Doubled'"] = {
        [nn.Linear] = function(module)
          return "a " .. module.class_name
        end,
      },
      ["maps classes, or their names, to functions"] = { redrawn },
    }) do
      assert.error_matches(function()
        surgery.replace(nn.Sequential({ Doubled(2, 2) }), policies)
      end, message)
    end
  end)
end)

describe("mixins", function()
  local function adapt(model)
    return etude.lora.apply(model, { rank = 2, targets = "0" })
  end

  it("stack on one convolution in any order, with its names and one result", function()
    local steps = { methods.blur, methods.standardize, methods.gate, adapt }
    local x, first = etude.randn({ 2, 3, 6, 6 }), nil
    for number = 0, 23 do
      etude.seed(0)
      local model = nn.Sequential({ nn.Conv2d(3, 4, 3, { stride = 2, padding = 1 }) })
      local left, rest = { table.unpack(steps) }, number
      for size = 4, 1, -1 do
        assert.are.equal(1, table.remove(left, rest % size + 1)(model))
        rest = rest // size
      end
      local conv = model[1]
      conv.lora_B:detach():fill_(0.3)
      assert.are.equal("0.bias 0.gate 0.lora_A 0.lora_B 0.weight", methods.names(model))

      local weight = conv.weight + conv.lora_A:sum(1, { keepdim = true }) * 0.3
      local plain = etude.conv2d(x, etude.standardize_weight(weight), conv.bias, { padding = 1 })
      local expected = etude.blur2d(plain, { stride = 2 }) * conv.gate:sigmoid()
      assert.is_true(runs.distance(expected, model(x)) < 1e-4)
      first = first or model(x):totable()
      assert.are.same(first, model(x):totable())
    end
  end)

  it("stay with a module that is adopted, and are never lost in silence", function()
    local model = nn.Sequential({ nn.Conv2d(1, 1, 1) })
    methods.blur(model)
    local heir = surgery.adopt(model[1], nn.module("Special", nn.Conv2d))
    assert.is_true(surgery.has(heir, "Blurred"))
    assert.matches("^Special%(1 %-> 1, .*, Blurred%)$", tostring(heir))
    assert.error_matches(function()
      surgery.replace(model, {
        [nn.Conv2d] = function()
          return nn.Conv2d(1, 1, 1)
        end,
      })
    end, "replacing '0' by a new Conv2d would undo its Blurred")
  end)
end)

describe("a bound optimizer", function()
  local Plain = etude.optimizer("Plain")
  function Plain.update(_, parameter, gradient, state, settings)
    state.step = (state.step or etude.zeros({}, "int64")) + 1
    parameter:sub_(gradient * settings.lr)
  end

  for _, Optimizer in ipairs({ etude.optim.Adam, Plain }) do
    it("follows surgery in a user's own loop: " .. Optimizer.class_name, function()
      local model = nn.Sequential({ nn.Linear(2, 2), nn.Linear(2, 2) })
      local optimizer = Optimizer({ lr = 0.1, groups = { { match = "bias", lr = 0 } } }):bind(model)
      local function step()
        model(etude.ones({ 1, 2 })):sum():backward()
        optimizer:step()
        optimizer:zero_grad()
      end
      step()
      local gone = model[2].weight
      surgery.replace(model, {
        [nn.Linear] = function(linear, index)
          return index == 1 and redrawn(linear) or nil
        end,
      })
      local weight, bias = model[2].weight:totable(), model[2].bias:totable()
      step()

      assert.are.equal(2, optimizer:state(model[1].weight).step:item())
      assert.are.equal(1, optimizer:state(model[2].weight).step:item())
      assert.are_not.same(weight, model[2].weight:totable())
      assert.are.same(bias, model[2].bias:totable())
      assert.error_matches(function()
        optimizer:state(gone)
      end, "not bound to this tensor")
    end)
  end
end)
