local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local tablex = require("pl.tablex")
local transformers = require("algorithms.transformers")
local apply, nn = etude.functional.apply_gyro_dropout, etude.nn

local WIDTH = 32

local Dropping = etude.model("Dropping")

function Dropping:init()
  self.gain, self.dropout = nn.Parameter(etude.ones({})), nn.Dropout(0.1)
end

function Dropping:forward(batch)
  return self.dropout(batch.input)
end

function Dropping:loss(outputs)
  return (outputs * self.gain):mean()
end

-- Returns, for each step, each row's mask as a text.
local function masks_of(rows, settings, options)
  local steps, watcher = {}, {}
  function watcher:batch_start()
    table.insert(steps, {})
  end
  function watcher:after_forward(state)
    for _, row in ipairs(state.outputs:ne(0):to("int64"):totable()) do
      table.insert(steps[#steps], table.concat(row))
    end
  end
  etude.seed(options.seed or 0)
  options.callbacks = watcher
  local columns, method = { input = etude.ones({ rows, WIDTH }) }, etude.algorithms.GyroDropout
  transformers.trainer(Dropping(), columns, { method(settings) }, options):fit()
  return steps
end

local function count_distinct(steps)
  local seen = {}
  for _, masks in ipairs(steps) do
    tablex.update(seen, tablex.makeset(masks))
  end
  return tablex.size(seen)
end

local function changes_in(steps)
  local changes = {}
  for step = 2, #steps do
    changes[#changes + 1] = not tablex.deepcompare(steps[step], steps[step - 1]) and step - 1 or nil
  end
  return changes
end

describe("GyroDropout", function()
  it("shows at most sigma masks in a run, resumed or not", function()
    local folder <close> = command.temporary_folder()
    local settings = { sigma = 12, tau = 4 }
    local saving = { save_folder = folder.path, save_filename = "{batch}.safetensors" }
    saving.max_duration, saving.save_interval = "24ba", "10ba"
    local whole = masks_of(8, settings, saving)
    assert.is_true(count_distinct(whole) > 4 and count_distinct(whole) <= 12)

    local loading = { max_duration = "24ba", load_path = folder.path .. "/10.safetensors" }
    assert.are.same(tablex.sub(whole, 11, 24), masks_of(8, settings, loading))
    assert.are_not.same(whole, masks_of(8, settings, { max_duration = "24ba", seed = 1 }))
  end)

  it("picks anew every (steps // sigma) tau steps, in any unit and for a short run", function()
    for _, duration in ipairs({ "24ba", "24ep", "96sp" }) do
      local steps = masks_of(4, { sigma = 12, tau = 4 }, { max_duration = duration })
      assert.are.same({ 8, 16 }, changes_in(steps), duration)
    end
    assert.are.same({ 2, 4 }, changes_in(masks_of(4, { sigma = 48 }, { max_duration = "6ba" })))
  end)

  it("gives consecutive rows one mask, whatever the rows and the microbatches", function()
    local masks = masks_of(7, { tau = 3 }, {})[1]
    assert.are.same({ 3, 5 }, changes_in(masks))
    assert.are.same(masks, masks_of(7, { tau = 3 }, { device_train_microbatch_size = 2 })[1])
    assert.are.equal(2, count_distinct(masks_of(2, {}, {})))
  end)

  it("drops at its own rate, scales the rest, and leaves evaluation alone", function()
    local model = nn.Sequential({ nn.Dropout(0), nn.Dropout(0.9) })
    assert.are.equal(2, apply(model, { p = 0.2 }))
    assert.are.equal(0, apply(model, { p = 0.2 }))
    local x = etude.ones({ 16, 1000 }):requires_grad()
    local y = model[1](x)
    y:sum():backward()
    assert.is_near(0.2, y:eq(0):float():mean():item(), 0.02)
    assert.are.equal(1.25, y:max():item())
    assert.are.equal(0, transformers.distance(y, x.grad))
    assert.are_not.equal(0, transformers.distance(y, model[2](x)))
    assert.are.equal(0, transformers.distance(x, model:eval()(x)))
  end)

  it("drops features of sequences, and channels of images", function()
    local model = nn.Sequential({ nn.Dropout() })
    apply(model)
    local tokens, images = model(etude.ones({ 3, 5, WIDTH })), model(etude.ones({ 3, WIDTH, 2, 2 }))
    for _, y in ipairs({ tokens, images:flatten(3):transpose(2, 3) }) do
      assert.are.equal(0, transformers.distance(y, y:narrow(2, 1, 1)))
      assert.are.same({ 0, 2 }, { y[1]:min():item(), y[1]:max():item() })
    end
  end)

  it("warns when there is no dropout", function()
    local warnings = runs.warnings(function()
      apply(nn.Sequential({ nn.ReLU() }))
    end)
    assert.matches("it has no Dropout", table.concat(warnings))
  end)
end)
