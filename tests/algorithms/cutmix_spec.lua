local etude = require("etude")
local probe = require("algorithms.probe")
local CutMix, LabelSmoothing = etude.algorithms.CutMix, etude.algorithms.LabelSmoothing
local cutmix_batch = etude.functional.cutmix_batch

local HEIGHT, WIDTH, CLASSES = 6, 10, 7
local LOGITS = { 4, CLASSES }

-- Every pixel of an image holds its label. Batches of 4 leave a short one of 3.
local function constant_images()
  local labels = etude.arange(CLASSES)
  local images = labels:float():reshape(-1, 1, 1, 1):expand(CLASSES, 2, HEIGHT, WIDTH):clone()
  return { input = images, target = labels }
end

local function pixel_shares(image)
  local pixels = etude.tensor(image):long():flatten()
  return pixels:one_hot(CLASSES, "float32"):mean(1):totable()
end

local function train(columns, algorithms, seed)
  return probe.train(columns, LOGITS, algorithms, { duration = "5ep", seed = seed })
end

describe("CutMix", function()
  for _, uniform in ipairs({ false, true }) do
    it(
      "weights labels by their share of the pixels, with uniform_sampling " .. tostring(uniform),
      function()
        local steps, mixed = train(constant_images(), { CutMix({ uniform_sampling = uniform }) }), 0
        for _, step in ipairs(steps) do
          for row, image in ipairs(step.input) do
            probe.assert_close(pixel_shares(image), step.target[row])
            mixed = mixed + (math.max(table.unpack(step.target[row])) < 0.99 and 1 or 0)
          end
        end
        assert.is_true(mixed >= 5)
        assert.are.same({ 4, 5, 6 }, steps[2].final_target)
      end
    )
  end

  it("mixes nothing at alpha 0, or in a batch of one", function()
    local columns = constant_images()
    local step = probe.train(columns, { CLASSES, CLASSES }, { CutMix({ alpha = 0 }) })[1]
    assert.are.same(columns.input:totable(), step.input)
    assert.are.same(columns.target:one_hot(CLASSES):totable(), step.target)
    for row, single in ipairs(probe.train(columns, { 1, CLASSES }, { CutMix() })) do
      assert.are.same({ step.input[row] }, single.input)
      probe.assert_close({ step.target[row] }, single.target)
    end
  end)

  it("follows the seed", function()
    local first = train(constant_images(), { CutMix() }, 1)
    assert.are.same(first, train(constant_images(), { CutMix() }, 1))
    assert.are_not.same(first, train(constant_images(), { CutMix() }, 2))
  end)

  it("smooths both labels, in whichever order LabelSmoothing is listed", function()
    local steps = train(constant_images(), { LabelSmoothing({ smoothing = 0.7 }), CutMix() })
    assert.are.same(
      steps,
      train(constant_images(), { CutMix(), LabelSmoothing({ smoothing = 0.7 }) })
    )
    for _, step in ipairs(steps) do
      for row, image in ipairs(step.input) do
        probe.assert_close(
          (etude.tensor(pixel_shares(image)) * 0.3 + 0.1):totable(),
          step.target[row]
        )
      end
    end
    assert.are.same({ 0, 1, 2, 3 }, steps[1].final_target)
  end)

  for name, case in pairs({
    ["alone"] = {},
    ["with LabelSmoothing"] = { other = LabelSmoothing() },
    ["with ignored labels"] = { labels = { 0, -100, 2, 3, 4, -100, 6 } },
  }) do
    it("gives the same loss and gradient by interpolating the loss, " .. name, function()
      local columns = constant_images()
      columns.target = case.labels and etude.tensor(case.labels) or columns.target
      local expected = train(columns, { CutMix(), case.other })
      local actual = train(columns, { CutMix({ interpolate_loss = true }), case.other })
      for index, step in ipairs(actual) do
        assert.are.same(expected[index].input, step.input)
        probe.assert_close(expected[index].loss, step.loss)
        probe.assert_close(expected[index].count, step.count)
        probe.assert_close(expected[index].gradient, step.gradient)
      end
    end)
  end

  it("hands the loss plain labels when it interpolates", function()
    local steps = train(constant_images(), { CutMix({ interpolate_loss = true }) })
    assert.are.same({ 0, 1, 2, 3 }, steps[1].target)
  end)

  it("pastes the box into masks, ignored pixels included", function()
    local masks = etude.tensor({ 0, -100, 1, 2 }):reshape(4, 1, 1):expand(4, HEIGHT, WIDTH):clone()
    local columns, shape =
      { input = masks:float():unsqueeze(2), target = masks }, { 4, 3, HEIGHT, WIDTH }
    local moved = false
    for _, step in ipairs(probe.train(columns, shape, { CutMix() }, { duration = "5ep" })) do
      assert.are.same(etude.tensor(step.input):squeeze(2):totable(), step.target)
      moved = moved or etude.tensor(step.target):eq(-100):ne(masks:eq(-100)):any():item()
    end
    assert.is_true(moved)
    assert.error_matches(function()
      probe.train(columns, shape, { CutMix({ interpolate_loss = true }) })
    end, "no losses to interpolate")
  end)

  it("cuts corners as often as the middle only with uniform_sampling", function()
    local function corner_to_middle(uniform)
      etude.seed(0)
      local options, images = { uniform_sampling = uniform }, etude.zeros({ 1, 1, 16, 16 })
      local cuts = { [0] = 0, [8] = 0, [15] = 0 }
      for _ = 1, 2000 do
        local top, _, bottom = table.unpack(select(4, cutmix_batch(images, images, options)))
        for row, count in pairs(cuts) do
          cuts[row] = count + (top - 1 <= row and row < bottom and 1 or 0)
        end
      end
      return cuts[0] / cuts[8], cuts[15] / cuts[8]
    end
    for _, ratio in ipairs({ corner_to_middle(true) }) do
      assert.is_near(1, ratio, 0.12)
    end
    assert.is_true(math.max(corner_to_middle(false)) < 0.7)
  end)

  it("finds its fields under other names", function()
    local columns = constant_images()
    local renamed = { image = columns.input, label = columns.target }
    local method = CutMix({ input_key = "image", target_key = "label" })
    assert.are.same(train(columns, { CutMix() }), train(renamed, { method }))
  end)

  it("builds no new plan as the box moves", function()
    local columns = constant_images()
    for _, interpolate in ipairs({ false, true }) do
      local options, built = { interpolate_loss = interpolate }, {}
      local counter = etude.algorithm("Counter")()
      function counter:epoch_end()
        built[#built + 1] = etude.stats().plans_built
      end
      probe.train(columns, LOGITS, { CutMix(options), counter }, { duration = "30ep" })
      assert.are.equal(built[2], built[30])
    end
  end)

  it("refuses what it cannot mix", function()
    assert.error_matches(function()
      train({ input = etude.zeros({ 4, 3 }), target = etude.arange(4) }, { CutMix() })
    end, "CutMix needs images of shape .* but got float32%[4, 3%]")
    assert.error_matches(function()
      CutMix():before_forward({ batch = { input = {}, target = {} } })
    end, "CutMix needs the batch's field 'input' to be a tensor")
  end)

  describe("cutmix_batch", function()
    local images = etude.arange(2):float():reshape(2, 1, 1, 1):expand(2, 1, 20, 20)
    local labels, swap = etude.tensor({ 5, 6 }), etude.tensor({ 1, 0 })

    it("pastes a given box, counted from 1 with both ends", function()
      local mixed, partners, kept, bbox =
        cutmix_batch(images, labels, { indices = swap, bbox = { 2, 3, 5, 12 } })
      local expected = etude.zeros({ 20, 20 })
      expected:slice(1, 2, 5):slice(2, 3, 12):fill_(1)
      assert.are.same(expected:totable(), mixed[1][1]:totable())
      assert.are.same({ { 6, 5 }, 0.9, { 2, 3, 5, 12 } }, { partners:totable(), kept, bbox })
    end)

    it("takes length as the box's share of each side", function()
      local largest = 0
      for _ = 1, 20 do
        local mixed, _, kept = cutmix_batch(images, labels, { indices = swap, length = 0.2 })
        assert.is_near(1 - kept, mixed[1]:mean():item(), 1e-6)
        largest = math.max(largest, mixed[1]:sum():item())
      end
      assert.are.equal(16, largest)
    end)

    it("refuses a box outside, and rows that do not match", function()
      for message, options in pairs({
        ["the right of bbox must be .* at most 20"] = { bbox = { 1, 1, 2, 21 } },
        ["length or bbox, but not both"] = { bbox = { 1, 1, 2, 2 }, length = 0.5 },
        ["2 rows, but indices is int64%[3%]"] = { indices = etude.arange(3) },
      }) do
        assert.error_matches(function()
          cutmix_batch(images, labels, options)
        end, message)
      end
    end)
  end)
end)
