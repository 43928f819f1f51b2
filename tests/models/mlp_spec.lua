local etude = require("etude")
local runs = require("support.runs")

describe("models.mlp", function()
  it("has a weight for each pair of neighbouring units, and a bias for each unit", function()
    local count =
      runs.parameter_count(etude.models.mlp({ inputs = 4, hidden = { 8, 5 }, outputs = 3 }))
    assert.are.equal((4 + 1) * 8 + (8 + 1) * 5 + (5 + 1) * 3, count)
  end)

  it("is rebuilt by its family and options", function()
    local model = etude.models.mlp({ inputs = 12, outputs = 2, activation = "gelu", dropout = 0.5 })
    local copy = etude.models[model.family](model.options)
    copy:load_state_dict(model:state_dict())
    model:eval()
    copy:eval()
    local batch = { input = etude.randn({ 2, 3, 2, 2 }) }
    assert.are.same(model(batch):totable(), copy(batch):totable())
  end)

  for outputs, target in ipairs({ { { 0.0 }, { 1.0 }, { 1.0 }, { 0.0 } }, { 0, 1, 1, 0 } }) do
    it(("learns exclusive or with %d outputs"):format(outputs), function()
      local input = etude.tensor({ { 0.0, 0 }, { 0, 1 }, { 1, 0 }, { 1, 1 } })
      local batch = { input = input, target = etude.tensor(target) }
      local model = etude.models.mlp({ inputs = 2, hidden = { 32 }, outputs = outputs })
      local trainer = etude.Trainer({
        model = model,
        train_dataloader = etude.data.Loader(etude.data.tensors(batch), { batch_size = 4 }),
        optimizers = etude.optim.Adam({ lr = 0.03 }),
        max_duration = 150,
      })
      trainer:fit()
      assert.is_true(model:loss(model(batch), batch):item() < 0.01)
    end)
  end

  it("refuses a layer without units", function()
    assert.error_matches(function()
      etude.models.mlp({ inputs = 2, hidden = { 0 }, outputs = 2 })
    end, "each hidden width must be an integer, at least 1")
  end)
end)
