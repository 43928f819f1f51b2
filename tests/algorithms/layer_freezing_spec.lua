local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local small_run = require("support.small_run")

local LayerFreezing, nn = etude.algorithms.LayerFreezing, etude.nn
local freeze_layers = etude.functional.freeze_layers

local function linears(count)
  local layers = {}
  for index = 1, count do
    layers[index] = nn.Linear(2, 2)
  end
  return nn.Sequential(layers)
end

local function trained_names(model)
  local names = {}
  for name, parameter in model:named_parameters() do
    names[#names + 1] = parameter:needs_grad() and name or nil
  end
  return table.concat(names, " ")
end

describe("freeze_layers", function()
  it("freezes a share of all layers but the last", function()
    assert.are.same({ 0, 0 }, { freeze_layers(linears(5), 0.5) })
    assert.are.same({ 2, 0.5 }, { freeze_layers(linears(5), 0.75) })
    local model = linears(5)
    assert.are.same({ 3, 0.75 }, { freeze_layers(model, 1, { freeze_level = 0.75 }) })
    assert.are.equal("3.weight 3.bias 4.weight 4.bias", trained_names(model))
    assert.are.same({ 4, 1 }, { freeze_layers(model, 1) })
    assert.are.equal("4.weight 4.bias", trained_names(model))
  end)

  it("finds the parameters of a module that has children", function()
    local model = nn.module("Tokened")()
    model.tokens = { nn.Parameter(etude.zeros({ 2 })) }
    model.body = linears(2)
    assert.are.equal(1, (freeze_layers(model, 0.75)))
    assert.is_false(model.tokens[1]:needs_grad())
    assert.is_true(model.body[1].weight:needs_grad())
  end)

  it("leaves a layer to train before a frozen head", function()
    local model = linears(3)
    model[3]:requires_grad(false)
    assert.are.equal(1, (freeze_layers(model, 1)))
    assert.are.equal("1.weight 1.bias", trained_names(model))
  end)

  it("makes backward run just what it would for the other layers alone", function()
    local function blocks(count)
      local layers = {}
      for index = 1, count do
        layers[index] = nn.Sequential({ nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4), nn.ReLU() })
      end
      layers[count + 1] = nn.Conv2d(4, 4, 1)
      return nn.Sequential(layers)
    end
    local function tasks_in_backward(model)
      local loss = model(etude.ones({ 2, 4, 3, 3 })):sum()
      etude.synchronize()
      local before = etude.stats().tasks_run
      loss:backward()
      etude.synchronize()
      return etude.stats().tasks_run - before
    end
    local half_frozen = blocks(4)
    assert.are.equal(4, (freeze_layers(half_frozen, 0.75)))
    local count = tasks_in_backward(half_frozen)
    assert.are.equal(tasks_in_backward(blocks(2)), count)
    assert.is_true(count < tasks_in_backward(blocks(4)))
  end)
end)

describe("LayerFreezing", function()
  local function options(more)
    more.algorithms, more.max_duration = LayerFreezing({ freeze_start = 0 }), "4ep"
    more.optimizers = etude.optim.SGD({ lr = 0.05, momentum = 0.9, weight_decay = 0.1 })
    return more
  end

  it("holds frozen weights to the bit, while statistics move, and logs the depth", function()
    local recorder, seen = runs.recorder({ "epoch_end" }, function(state)
      local layers = state.model.module
      return { weight = layers[1].weight:totable(), mean = layers[2].running_mean:totable() }
    end)
    local log = etude.loggers.InMemory()
    small_run.fit(nil, options({ callbacks = recorder, loggers = log }))
    assert.are_not.same(seen[1].weight, seen[2].weight)
    assert.are.same(seen[2].weight, seen[4].weight)
    assert.are_not.same(seen[2].mean, seen[4].mean)
    assert.are.equal(2, log.most_recent_values["layer_freezing/layers_frozen"])
  end)

  it("starts a later fit at the depth that is due, and leaves the user's frozen weights", function()
    local recorder, seen = runs.recorder({ "fit_start", "fit_end" }, function(state)
      return trained_names(state.model.module)
    end)
    local trainer = small_run.trainer(nil, options({ callbacks = recorder }))
    trainer.state.model.module[1].bias:requires_grad(false)
    trainer:fit()
    trainer:fit({ reset_time = true })
    trainer:fit({ duration = "2ep" })
    local head = "4.weight 4.bias"
    local all, later = "0.weight 1.weight 1.bias " .. head, "1.weight 1.bias " .. head
    assert.are.same({ all, head, all, head, later, head }, seen)
  end)

  it("resumes with the same weights and moments, before and after it acts", function()
    local function finish(folder)
      local trainer <close> = small_run.trainer(folder, options({ autoresume = folder ~= nil }))
      trainer:fit()
      local values = small_run.weights(trainer)
      for name, parameter in trainer.state.model:named_parameters() do
        values["moment " .. name] =
          trainer.state.optimizers[1]:state(parameter).momentum_buffer:totable()
      end
      return values
    end
    for _, batch in ipairs({ 5, 9, 13 }) do
      local folder <close> = command.temporary_folder()
      small_run.crash_after(batch, folder.path, options({}))
      assert.are.same(finish(nil), finish(folder.path))
    end
  end)
end)
