local command = require("support.command")
local etude = require("etude")
local image_runs = require("algorithms.image_runs")
local T = etude.data.transforms

local PLAIN, FLIPPED = { { { 0, 1, 2 } } }, { { { 2, 1, 0 } } }

describe("state:insert_transform", function()
  local folder = command.folder_for_each_test()
  local flip = T.RandomHorizontalFlip(1)

  local function ramp(transform)
    return image_runs.ramps(folder, 1, 1, 3, { transform = transform })
  end

  local function inserting(step)
    local method = etude.algorithm("Inserting")()
    function method:fit_start(state)
      state:insert_transform(step)
    end
    return { method }
  end

  it("adds a step once in many fits, and only for this run's training", function()
    for _, dataset in ipairs({ ramp(), ramp({}) }) do
      local trainer, seen = image_runs.trainer(dataset, inserting(flip))
      trainer:fit()
      trainer:fit({ duration = "1ep" })
      assert.are.same({ FLIPPED, FLIPPED }, seen.train)
      assert.are.same({ PLAIN, PLAIN }, seen.eval)

      local other, seen_by_other = image_runs.trainer(dataset, {})
      other:fit()
      assert.are.same({ PLAIN }, seen_by_other.train)
    end
  end)

  it("is undone by remove_transform from the next epoch on", function()
    local methods, answers = inserting(flip), {}
    methods[1].epoch_end = function(_, state)
      table.insert(answers, state:remove_transform(flip))
    end
    local trainer, seen = image_runs.trainer(ramp(), methods)
    trainer:fit({ duration = "2ep" })
    assert.are.same({ FLIPPED, PLAIN }, seen.train)
    assert.are.same({ true, false }, answers)
  end)

  it("puts the step after the native ones, and before a function or Normalize", function()
    local function negate(image)
      return -image
    end
    for _, case in ipairs({
      { own = T.Normalize(0, 0.5), step = flip, levels = { 4, 2, 0, 0 } },
      { own = negate, step = flip, levels = { -2, -1, 0, 0 } },
      { own = T.Normalize(1 / 255, 1), step = negate, levels = { -1, -1, -2, -3 } },
    }) do
      local dataset = ramp({ T.Pad({ 1, 0, 0, 0 }), case.own })
      local trainer, seen = image_runs.trainer(dataset, inserting(case.step))
      trainer:fit()
      assert.are.same(case.levels, seen.train[1][1][1])
    end
  end)

  it("follows a later fit to another loader, and a change of the data set", function()
    local trainer, seen = image_runs.trainer(ramp(), inserting(flip))
    trainer:fit()
    local longer = image_runs.ramps(folder, 1, 1, 4, { transform = {} })
    local loader = etude.data.Loader(longer, { batch_size = 1 })
    trainer:fit({ duration = "1ep", train_dataloader = loader })
    assert.are.same({ 3, 2, 1, 0 }, seen.train[2][1][1])
    longer:insert_transform(T.CenterCrop({ 1, 2 }))
    trainer:fit({ duration = "1ep" })
    assert.are.same({ 2, 1 }, seen.train[3][1][1])
  end)

  it("frees IDX data that is large enough to have pages of its own", function()
    local dataset = image_runs.ramps(folder, 1 << 14, 16, 16):with_steps({ flip })
    assert.is_near(15 / 255, dataset:get(-1).input[1][1][1]:item(), 1e-6)
    local held = setmetatable({ dataset }, { __mode = "v" })
    dataset = nil -- luacheck: no unused
    collectgarbage()
    collectgarbage()
    assert.is_nil(held[1])
  end)

  it("refuses other data sets, unless they pass the steps on", function()
    local function wrap(inner)
      return setmetatable({
        get = function(_, index)
          return inner:get(index)
        end,
      }, {
        __index = inner,
        __len = function()
          return #inner
        end,
      })
    end
    local inner = ramp({})
    local tensors = etude.data.tensors({ input = etude.ones({ 1, 1, 1, 3 }) })
    for _, dataset in ipairs({ tensors, wrap(inner) }) do
      assert.error_matches(function()
        image_runs.trainer(dataset, inserting(flip)):fit()
      end, "RandomHorizontalFlip acts on 8%-bit images .* must be a data.Loader of ImageFolder")
    end

    local wrapper = wrap(inner)
    function wrapper:with_steps(steps)
      return wrap(inner:with_steps(steps))
    end
    local trainer, seen = image_runs.trainer(wrapper, inserting(flip))
    trainer:fit()
    assert.are.same({ FLIPPED }, seen.train)
  end)
end)
