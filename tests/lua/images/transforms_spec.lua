local command = require("support.command")
local etude = require("etude")
local made = require("lua.images.made")
local suite = require("support.suite")

local data, T = etude.data, etude.data.transforms
local it = suite.it_with_images

describe("Transforms", function()
  local folder = command.folder_for_each_test()

  local function apply(rows, transform)
    local path = folder:write("one.png", made.png(rows))
    return data.read_image(path, { transform = transform, channels = 1 })
  end

  local function levels(rows, transform)
    return made.levels(apply(rows, transform))[1]
  end

  -- Each mask holds the levels of its image.
  local function twins(count, rows, options)
    for index = 1, count do
      local png = made.png(rows or made.ramp(9, 11, index))
      folder:write(("images/%02d.png"):format(index), png)
      folder:write(("masks/%02d.png"):format(index), png)
    end
    options.channels = 1
    return data.ImagePairs(folder.path .. "/images", folder.path .. "/masks", options)
  end

  local function epoch_of(dataset, epoch, options)
    local samples = {}
    for batch in data.Loader(dataset, options or { batch_size = 3 }):batches({ epoch = epoch }) do
      local images, masks = made.levels(batch.input), batch.target:totable()
      for row, image in ipairs(images) do
        table.insert(samples, { image = image[1], mask = masks[row] })
      end
    end
    return samples
  end

  local function identity(image)
    return image
  end

  it("are plain data, and suggest the option that was meant", function()
    assert.are.same({ name = "Resize", size = 9, interpolation = "bilinear" }, T.Resize(9))
    assert.are.same(T.Normalize(0.5, 2), T.Normalize({ mean = 0.5, std = 2 }))
    for message, mistake in pairs({
      ["did you mean 'interpolation'"] = { "Resize", 9, { interpolatoin = "bicubic" } },
      ["did you mean 'CenterCrop'"] = { "CentreCrop", 9 },
      ["takes size, then a table"] = { "Resize", 9, 9 },
      ["std must be a number, above 0"] = { "Normalize", 0, { 1, 0, 1 } },
      ["scale must be { low, high }"] = { "RandomScale", { 2, 1 } },
    }) do
      assert.error_matches(function()
        T[mistake[1]](table.unpack(mistake, 2))
      end, message, 1, true)
    end
  end)

  it("antialias when shrinking, and interpolate when enlarging", function()
    -- The weights are 3/7, 3/7 and 1/7 at an edge, and 1/8, 3/8, 3/8 and 1/8 inside.
    assert.are.same({ { 8, 28, 24 } }, levels({ { 0, 0, 56, 0, 56, 0 } }, T.Resize({ 1, 3 })))
    assert.are.same(
      { { 0 }, { 25 }, { 75 }, { 100 } },
      levels({ { 0 }, { 100 } }, T.Resize({ 4, 1 }))
    )
  end)

  it("give the same bits fused as one by one", function()
    local steps = {
      T.CenterCrop({ 70, 45 }),
      T.Resize({ 37, 50 }, { interpolation = "bicubic" }),
      T.RandomHorizontalFlip(1),
      T.CenterCrop({ 20, 33 }),
      T.RandomVerticalFlip(1),
      T.CenterCrop({ 17, 30 }),
    }
    local apart = {}
    for _, step in ipairs(steps) do
      table.insert(apart, { step, identity })
    end
    assert.are.same(levels(made.ramp(75, 53), apart), levels(made.ramp(75, 53), steps))
  end)

  it("normalise last, and do not round what a function made", function()
    assert.are.same({ { { -2, 2 } } }, apply({ { 0, 255 } }, T.Normalize(0.5, 0.25)):totable())
    local function triple(image)
      return image * 3
    end
    assert.are.same(
      { { { -2, 10 } } },
      apply({ { 0, 255 } }, { triple, T.Normalize(0.5, 0.25) }):totable()
    )
    assert.error_matches(function()
      apply({ { 0 } }, { T.Normalize(0, 1), T.CenterCrop(1) })
    end, "CenterCrop .* must come before Normalize")
    for _, first in ipairs({ identity, T.CenterCrop(1) }) do
      assert.error_matches(function()
        apply({ { 0 } }, { first, T.Normalize({ 0, 0, 0 }, 1) })
      end, "3 numbers, but the images have 1 channel")
    end
  end)

  it("jitter colours", function()
    assert.are.same(
      { { 20, 255 } },
      levels({ { 10, 200 } }, T.ColorJitter({ brightness = { 2, 2 } }))
    )
    assert.are.same(
      { { 40, 60 } },
      levels({ { 30, 70 } }, T.ColorJitter({ contrast = { 0.5, 0.5 } }))
    )
    local red = folder:write("red.png", made.png({ { { 200, 20, 20 } } }))
    local turned = data.read_image(red, { transform = T.ColorJitter({ hue = { 1 / 3, 1 / 3 } }) })
    assert.are.same({ { { 20 } }, { { 200 } }, { { 20 } } }, made.levels(turned))
  end)

  it("move a mask with its image, on threads and after a function", function()
    local nearest = { interpolation = "nearest" }
    local geometry = {
      T.RandomScale({ 0.5, 2 }, nearest),
      T.RandomHorizontalFlip(),
      T.RandomCrop(8, { padding = 1, padding_mode = "reflect" }),
      T.RandomVerticalFlip(),
      T.RandomResizedCrop({ 5, 6 }, nearest),
    }
    for _, transform in ipairs({ geometry, { identity, geometry } }) do
      local samples = epoch_of(twins(12, nil, { transform = transform }), 0)
      assert.are.equal(12, #samples)
      for _, sample in ipairs(samples) do
        assert.are.same(sample.image, sample.mask)
      end
    end
  end)

  it("crop the middle at the nearest ratio if no random box fits", function()
    local options = { scale = { 1, 1 }, ratio = { 1, 1 } }
    local crop = T.RandomResizedCrop(2, options)
    local wide = { { 1, 2, 3, 4, 5, 6 }, { 7, 8, 9, 10, 11, 12 } }
    assert.are.same({ { 3, 4 }, { 9, 10 } }, levels(wide, crop))
    local tall = { { 1, 2 }, { 3, 4 }, { 5, 6 }, { 7, 8 }, { 9, 10 }, { 11, 12 } }
    assert.are.same({ { 5, 6 }, { 7, 8 } }, levels(tall, crop))
  end)

  it("pad an image with the fill, and its mask with -1", function()
    local dataset = twins(1, { { 5 } }, { transform = T.PadToSize({ 1, 3 }, { fill = 99 }) })
    assert.are.same(
      { { image = { { 99, 5, 99 } }, mask = { { -1, 5, -1 } } } },
      epoch_of(dataset, 0)
    )
  end)

  it("crop again while one class has too large a share", function()
    local choosy = T.RandomCrop({ 1, 2 }, { max_class_share = 0.75, tries = 200 })
    local dataset = twins(8, { { 0, 0, 0, 0, 0, 1 } }, { transform = choosy })
    for _, sample in ipairs(epoch_of(dataset, 0)) do
      assert.are.same({ { 0, 1 } }, sample.mask)
    end
  end)

  it("flip each sample in every other epoch when alternating", function()
    local dataset = twins(
      16,
      { { 0, 1 } },
      { transform = T.RandomHorizontalFlip({ alternating = true }) }
    )
    local first, second, flipped = epoch_of(dataset, 0), epoch_of(dataset, 1), 0
    for index, sample in ipairs(first) do
      assert.are.equal(1 - sample.image[1][1], second[index].image[1][1])
      flipped = flipped + sample.image[1][1]
    end
    assert.is_true(flipped > 0 and flipped < 16)
    assert.are.same(first, epoch_of(dataset, 2))
  end)

  it("row 24: draw alike for 0, 1 or 4 workers and any cache, and anew in each epoch", function()
    local native = { T.Resize(8), T.RandomResizedCrop(4), T.ColorJitter(0.4, 0.4) }
    local function noisy(image)
      return image * etude.random.uniform()
    end
    for _, transform in ipairs({ native, { native, noisy, T.RandomHorizontalFlip() } }) do
      local expected = epoch_of(twins(10, nil, { transform = transform }), 1)
      for _, cache in ipairs({ false, true, 0.002 }) do
        local dataset = twins(10, nil, { transform = transform, cache = cache })
        assert.are_not.same(expected, epoch_of(dataset, 0))
        for batch_size, workers in ipairs({ 0, 1, 4 }) do
          local options = { batch_size = batch_size, num_workers = workers }
          assert.are.same(expected, epoch_of(dataset, 1, options))
        end
      end
    end
  end)

  it("draw anew in each epoch inside a data set that wraps them", function()
    local inner = twins(3, nil, { transform = T.RandomCrop(2) })
    local outer = { 1, 2, 3 }
    function outer.get(_, index)
      return inner:get(index)
    end
    assert.are.same(epoch_of(outer, 0), epoch_of(outer, 0))
    assert.are_not.same(epoch_of(outer, 0), epoch_of(outer, 1))
  end)

  it("take a step before Normalize, once", function()
    local dataset = twins(1, { { 0, 255 } }, { transform = T.Normalize(0, 0.5) })
    assert.are.same({ { 0, 510 } }, epoch_of(dataset, 0)[1].image)
    assert.is_true(dataset:insert_transform(T.RandomHorizontalFlip(1)))
    assert.is_false(dataset:insert_transform(T.RandomHorizontalFlip(1)))
    assert.are.same({ { 510, 0 } }, epoch_of(dataset, 0)[1].image)
  end)
end)
