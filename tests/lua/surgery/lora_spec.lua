local etude = require("etude")
local methods = require("lua.surgery.methods")
local runs = require("support.runs")
local small_run = require("support.small_run")

local lora, nn, surgery = etude.lora, etude.nn, etude.surgery

local function disturb(model)
  for _, adapter in pairs(lora.state_dict(model)) do
    adapter:normal_(0, 0.5)
  end
end

describe("LoRA", function()
  it("starts as the plain layer, and then adds alpha / rank times B A x", function()
    local layer, x = nn.Linear(2, 1), etude.tensor({ { 1.0, 2.0 } })
    local plain = layer(x):item()
    assert.are.equal(1, lora.apply(layer, { rank = 2, alpha = 6 }))
    assert.are.equal(plain, layer(x):item())
    layer:load_state_dict({
      lora_A = etude.tensor({ { 1.0, 0.0 }, { 1.0, 1.0 } }),
      lora_B = etude.tensor({ { 1.0, 2.0 } }),
    }, { strict = false })
    assert.near(plain + 3 * (1 + 2 * 3), layer(x):item(), 1e-5)
  end)

  it("trains the adapters alone, despite weight decay", function()
    local model = small_run.model()
    local weight, gain = model.module[1].weight:totable(), model.module[2].weight:totable()
    assert.are.equal(2, lora.apply(model, { dropout = 0.1 }))
    local after = small_run.fit(nil, { model = model })
    assert.are.same({ weight, gain }, { after["module.0.weight"], after["module.1.weight"] })
    assert.are_not.equal(0, after["module.0.lora_B"][1][1])
    assert.are.same(
      { "module.0.lora_A", "module.0.lora_B", "module.4.lora_A", "module.4.lora_B" },
      require("etude.tables").sorted_keys(lora.state_dict(model))
    )

    model({ input = etude.randn({ 4, 6 }) }):sum():backward()
    assert.is_nil(model.module[1].weight.grad)
  end)

  it("merges into plain layers that give the same outputs", function()
    local conv = nn.Conv2d(3, 4, 3, { stride = 2, padding = 2, dilation = 2 })
    local model, x =
      nn.Sequential({ conv, nn.Flatten(), nn.Linear(36, 5) }), etude.randn({ 2, 3, 6, 6 })
    local names = methods.names(model)
    conv.bias:requires_grad(false)
    assert.are.equal(1, lora.apply(model, { rank = 2, alpha = 1, dropout = 0.5 }))
    assert.are.equal(1, lora.apply(model, { rank = 3, targets = { "^0$" } }))
    assert.is_true(model[3].lora_A:needs_grad())
    disturb(model)
    assert.are_not.same(model(x):totable(), model(x):totable())
    local adapted = model:eval()(x)

    assert.are.equal(2, lora.merge(model))
    assert.is_true(runs.distance(adapted, model(x)) < 1e-4)
    assert.are.equal(names, methods.names(model))
    assert.are.equal(nn.Conv2d, getmetatable(conv))
    assert.are.same({}, surgery.record(model))
    assert.are.same({ true, false }, { conv.weight:needs_grad(), conv.bias:needs_grad() })
    assert.are.equal(1, lora.apply(model, { rank = 2, alpha = 1, dropout = 0.5 }))
  end)

  it("merges under other methods, which stay", function()
    for _, method in ipairs({ methods.blur, methods.standardize }) do
      local model = nn.Sequential({ nn.Conv2d(3, 4, 3, { stride = 2 }) })
      local x = etude.randn({ 2, 3, 7, 7 })
      lora.apply(model, { targets = "0" })
      method(model)
      disturb(model)
      local adapted = model(x)
      lora.merge(model)
      assert.is_true(runs.distance(adapted, model(x)) < 1e-4)
      assert.are.equal(1, #surgery.record(model))
    end
  end)

  it("adapts a tied weight only by name, and unties it on record when merging", function()
    local function tied()
      local model = nn.Sequential({ nn.Linear(3, 3), nn.Linear(3, 3), nn.Linear(3, 3) })
      model[3].weight = model[1].weight
      return model
    end
    assert.are.equal(1, lora.apply(tied()))

    local model, rebuilt, x = tied(), tied(), etude.randn({ 2, 3 })
    lora.apply(model, { targets = "2" })
    disturb(model)
    local adapted, shared = model(x), model[1].weight:totable()
    lora.merge(model)
    assert.are.same(shared, model[1].weight:totable())
    surgery.replay(rebuilt, surgery.record(model))
    rebuilt:load_state_dict(model:state_dict())
    assert.is_true(runs.distance(adapted, rebuilt(x)) < 1e-5)
  end)

  it("names a target that matches nothing, and then freezes nothing", function()
    local model = nn.Sequential({ nn.Linear(2, 2) })
    local warnings = small_run.warnings_of(function()
      lora.apply(model, { targets = "query" })
    end)
    assert.matches("has a name like 'query'", warnings)
    assert.is_true(model[1].weight:needs_grad())
  end)
end)
