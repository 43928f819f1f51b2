local checks = require("algorithms.layer_checks")
local etude = require("etude")
local nn, apply_ghost_batchnorm = etude.nn, etude.functional.apply_ghost_batchnorm

local function ghost(norm, size)
  local model = nn.Sequential({ norm })
  assert.are.equal(1, apply_ghost_batchnorm(model, { ghost_batch_size = size }))
  return model
end

describe("GhostBatchNorm", function()
  before_each(function()
    etude.seed(1)
  end)

  it("leaves the bits of the first half when the second half of 64 changes", function()
    local model, x = ghost(nn.BatchNorm2d(3)), etude.randn({ 64, 3, 2, 2 })
    local changed = etude.cat({ x:narrow(1, 1, 32), etude.randn({ 32, 3, 2, 2 }) + 5 })
    assert.are.same(model(x):narrow(1, 1, 32):totable(), model(changed):narrow(1, 1, 32):totable())
  end)

  it("cuts even chunks, and shares the momentum among them", function()
    local model = ghost(nn.BatchNorm1d(1, { momentum = 0.5, eps = 0 }), 3)
    local y = model(etude.tensor({ { 3.0 }, { 5 }, { 6 }, { 10 } }))
    checks.assert_near({ { -1 }, { 1 }, { -1 }, { 1 } }, y)
    checks.assert_near({ 0.75 * (0.25 * 4) + 0.25 * 8 }, model[1].running_mean)
    checks.assert_near({ 0.75 * (0.75 + 0.25 * 2) + 0.25 * 8 }, model[1].running_var)
  end)

  it("is plain batch norm on a short batch, and in evaluation", function()
    local plain, model = nn.BatchNorm2d(3), ghost(nn.BatchNorm2d(3), 4)
    local short, long = etude.randn({ 3, 3, 2, 2 }), etude.randn({ 9, 3, 2, 2 })
    assert.are.same(plain(short):totable(), model(short):totable())
    assert.are.same(plain:eval()(long):totable(), model:eval()(long):totable())
  end)

  it("keeps names, logs its count, and warns if nothing matches", function()
    local model = nn.Sequential({ nn.BatchNorm2d(2), nn.Flatten(), nn.BatchNorm1d(2) })
    local names = checks.names(model)
    local logged = checks.hyperparameters(etude.algorithms.GhostBatchNorm(), model)
    assert.are.equal(2, logged["GhostBatchNorm/num_new_modules"])
    assert.are.same(names, checks.names(model))
    assert.are.equal(0, apply_ghost_batchnorm(model))
    local linear = nn.Sequential({ nn.Linear(2, 2) })
    checks.assert_finds_nothing(apply_ghost_batchnorm, linear, {}, "BatchNorm2d")
  end)
end)
