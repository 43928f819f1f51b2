-- MixUp, CutMix and LabelSmoothing together. Each pixel of an image holds its own dense target in
-- its channels, so the image that the model gets shows what the loss should get.
local etude = require("etude")
local probe = require("algorithms.probe")
local algorithms = etude.algorithms

local ROWS, CLASSES, HEIGHT, WIDTH, SMOOTHING = 4, 5, 4, 6, 0.25
local ORDERS = { "MCS", "MSC", "CMS", "CSM", "SMC", "SCM", "MCM" }

local function methods_for(order, interpolating)
  local methods = {}
  for letter in order:gmatch(".") do
    local options = { alpha = 4, interpolate_loss = letter == interpolating }
    local mixer = ({ M = algorithms.MixUp, C = algorithms.CutMix })[letter]
    local method = mixer and mixer(options) or algorithms.LabelSmoothing({ smoothing = SMOOTHING })
    table.insert(methods, method)
  end
  return methods
end

local function painted(dense)
  return dense:reshape(ROWS, CLASSES, 1, 1):expand(ROWS, CLASSES, HEIGHT, WIDTH):clone()
end

local function assert_near(expected, actual)
  expected, actual = etude.tensor(expected), etude.tensor(actual)
  assert.are.same(expected:shape(), actual:shape())
  assert.is_near(0, (expected - actual):abs():max():item(), 1e-5)
end

etude.seed(0)
local labels = etude.tensor({ 0, 1, -100, 4 })
local dense = etude.randn({ ROWS, CLASSES }):softmax(2)
local masks = etude.randint(-1, CLASSES, { ROWS, HEIGHT, WIDTH })
masks = masks:masked_fill(masks:lt(0), -100)
local dense_masks = etude.dense_target(masks, CLASSES)
local KINDS = {
  labels = { input = painted(etude.dense_target(labels, CLASSES)), target = labels },
  ["dense targets"] = { input = painted(dense), target = dense },
  masks = { input = dense_masks, target = masks },
  ["dense masks"] = { input = dense_masks, target = dense_masks },
}

describe("The targets' pipeline", function()
  for kind, columns in pairs(KINDS) do
    local is_mask = columns.target:dim() > 2
    local function train(order, interpolating)
      local shape = is_mask and { ROWS, CLASSES, HEIGHT, WIDTH } or { ROWS, CLASSES }
      return probe.train(columns, shape, methods_for(order, interpolating), { duration = "3ep" })
    end

    it("weights " .. kind .. " by their share of the pixels, in any order", function()
      for _, order in ipairs(ORDERS) do
        for _, step in ipairs(train(order)) do
          local shares = etude.tensor(step.input, "float32")
          assert.is_true((shares - columns.input):abs():max():item() > 0.05)
          shares = is_mask and shares or shares:mean({ 3, 4 })
          local smoothing = order:find("S") and SMOOTHING or 0
          local mass = shares:sum(2, { keepdim = true })
          local expected = shares * (1 - smoothing) + mass * (smoothing / CLASSES)
          assert_near(expected:totable(), step.target)
          assert.are.same(columns.target:totable(), step.final_target)
        end
      end
    end)

    it("gives " .. kind .. " the same gradient if one method interpolates the loss", function()
      -- That method mixes last, wherever it is listed.
      for interpolating, last in pairs({ M = "CMS", C = not is_mask and "MCS" or nil }) do
        local expected = train(last)
        for _, order in ipairs({ "MCS", "SCM" }) do
          for index, step in ipairs(train(order, interpolating)) do
            probe.assert_close(expected[index].loss, step.loss)
            assert_near(expected[index].gradient, step.gradient)
          end
        end
      end
    end)
  end

  it("refuses two methods that interpolate the loss", function()
    local options = { interpolate_loss = true }
    local methods = { algorithms.MixUp(options), algorithms.CutMix(options) }
    assert.error_matches(function()
      probe.train(KINDS.labels, { ROWS, CLASSES }, methods)
    end, "MixUp cannot run together with CutMix: both interpolate the loss")
  end)
end)
