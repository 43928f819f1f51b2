local command = require("support.command")
local etude = require("etude")
local suite = require("support.suite")

describe("models.mlp", function()
  it("has a weight for each pair of neighbouring units, and a bias for each unit", function()
    local count = 0
    for _, weight in
      ipairs(etude.models.mlp({ inputs = 4, hidden = { 8, 5 }, outputs = 3 }):parameters())
    do
      count = count + weight:numel()
    end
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

describe("the table recipe", function()
  local function run(folder, file, ...)
    local recipe, data =
      suite.root .. "/scripts/recipes/table.lua", suite.data .. "/tables/" .. file
    local status, stdout, stderr =
      command.run({ "run", recipe, "data=" .. data, "out=" .. folder.path .. "/model", ... })
    assert.are.equal(0, status, stderr)
    return stdout
  end

  suite.it_with_peers("tells the species of held-out penguins", function()
    local folder <close> = command.temporary_folder()
    for seed = 0, 2 do
      local stdout = run(folder, "penguins.csv", "target=species", "split_seed=" .. seed)
      assert.is_true(tonumber(stdout:match("accuracy (%S+)")) >= 0.95, stdout)
    end
  end)

  suite.it_with_peers("grades wine better than the mean grade does", function()
    local folder <close> = command.temporary_folder()
    local stdout = run(folder, "winequality-white.csv", "target=quality")
    -- The grades' standard deviation is 0.886.
    local error = tonumber(stdout:match("root mean squared error (%S+)"))
    assert.is_true(error > 0.5 and error < 0.78, stdout)
  end)
end)
