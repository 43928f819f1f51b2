local command = require("support.command")
local etude = require("etude")
local image_runs = require("algorithms.image_runs")
local RandAugment, T = etude.algorithms.RandAugment, etude.data.transforms
local randaugment_image = etude.functional.randaugment_image

describe("RandAugment", function()
  local folder = command.folder_for_each_test()

  before_each(function()
    etude.seed(0)
  end)

  local function fit(algorithms, loader_options, transform)
    local dataset = image_runs.ramps(folder, 6, 8, 8, { transform = transform })
    local trainer, seen = image_runs.trainer(dataset, algorithms, loader_options)
    trainer:fit()
    trainer:fit({ duration = "1ep" })
    return seen
  end

  it("changes nothing at depth 0", function()
    assert.are.same(fit({}), fit({ RandAugment({ depth = 0 }) }))
    local images = etude.randint(0, 256, { 2, 3, 5, 7 }):byte()
    local same = randaugment_image(images, { depth = 0 })
    assert.are.same({ "uint8", images:totable() }, { same:dtype(), same:totable() })
  end)

  it("is its transform, once in two fits, and leaves evaluation alone", function()
    local seen = fit({ RandAugment() })
    assert.are.same(fit({}, nil, T.RandAugment()).train, seen.train)
    assert.are.same(fit({}).eval, seen.eval)
  end)

  it("draws by epoch and sample, whatever the threads and the batches", function()
    local images = fit({ RandAugment() }, { batch_size = 6, num_workers = 0 }).train
    assert.are_not.same(images[1], images[2])
    assert.are_not.same(images[1], images[7])
    assert.are.same(images, fit({ RandAugment() }, { batch_size = 4, num_workers = 3 }).train)
  end)

  it("draws amounts up to what the severity allows, of both signs", function()
    local row, moves = etude.arange(1, 31):byte():reshape(1, 1, 30), {}
    local options = { severity = 3, depth = 1, augmentation_set = { "translate_x" } }
    for _, image in
      ipairs(randaugment_image(row:unsqueeze(1):expand(60, 1, 1, 30), options):totable())
    do
      moves[image[1][1][15] - 15] = true
    end
    assert.are.same({ [-2] = true, [-1] = true, [0] = true, [1] = true, [2] = true }, moves)
  end)

  it("moves masks with their images, and ignores what comes into view", function()
    local mask = (etude.arange(16):unsqueeze(2) // 8 * 2 + etude.arange(16) // 8 + 1) * 50
    local image = (mask / 255):unsqueeze(1)
    for _, name in ipairs({ "rotate", "shear_x", "shear_y", "translate_x", "translate_y" }) do
      local step, ignored = T.RandAugment(10, 1, { augmentation_set = { name } }), 0
      for _ = 1, 5 do
        local moved, labels = etude.data.transform_image(image, step, mask)
        local levels = (moved[1] * 255):round()
        assert.are.same(levels:eq(0):totable(), labels:eq(-1):totable())
        -- Only at the seams between the four squares is a level a blend.
        assert.is_true(levels:ne(labels:clamp(0, nil)):sum():item() <= 40)
        ignored = ignored + labels:eq(-1):sum():item()
      end
      assert.is_true(ignored > 0)
    end
  end)

  it("works on CIFAR's files", function()
    folder:write("test_batch.bin", "\3" .. ("\255"):rep(3072))
    local method = RandAugment({ severity = 0, augmentation_set = { "posterize" } })
    local trainer, seen = image_runs.trainer(etude.data.cifar10("test", folder.path), { method })
    trainer:fit()
    assert.are.same({ 240, 255 }, { seen.train[1][3][32][32], seen.eval[1][3][32][32] })
  end)

  it("refuses tensors as data, and operations that it lacks", function()
    local tensors = etude.data.tensors({ input = etude.ones({ 1, 1, 2, 2 }) })
    assert.error_matches(function()
      image_runs.trainer(tensors, { RandAugment() }):fit()
    end, "RandAugment acts on 8%-bit images as they are loaded")
    for _, set in ipairs({ "any", {}, { "blur" }, { "rotate", "rotate" } }) do
      assert.error_matches(function()
        RandAugment({ augmentation_set = set })
      end, "augmentation_set must be 'all', 'safe', 'original', or a list")
    end
  end)
end)

describe("The transform Operation", function()
  it("does each operation by its amount", function()
    local image = etude.tensor({ { { 10, 20 }, { 30, 61 } } }) / 255
    for _, case in ipairs({
      { "autocontrast", nil, { { 0, 50 }, { 100, 255 } } },
      { "posterize", 4, { { 0, 16 }, { 16, 48 } } },
      { "solarize", 30, { { 10, 20 }, { 225, 194 } } },
      { "rotate", 90, { { 20, 61 }, { 10, 30 } } },
      { "shear_x", 0.5, { { 12, 20 }, { 53, 0 } } },
      { "translate_y", 1, { { 30, 61 }, { 0, 0 } } },
      { "brightness", 2, { { 20, 40 }, { 60, 122 } } },
    }) do
      local result = etude.data.transform_image(image, T.Operation(case[1], case[2]))
      assert.are.same(case[3], (result[1] * 255):round():totable(), case[1])
    end
  end)

  it("refuses an amount that its operation cannot take", function()
    assert.error_matches(function()
      T.Operation("posterize", 9)
    end, "posterize: amount must be an integer.* at most 8")
    assert.error_matches(function()
      T.Operation("equalize", 1)
    end, "equalize: amount must be left out")
  end)
end)
