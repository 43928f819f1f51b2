local command = require("support.command")
local etude = require("etude")
local json = require("dkjson")
local suite = require("support.suite")

local metrics, tensor = etude.metrics, etude.tensor

local function value_of(metric, outputs, target)
  metric:update(outputs, target)
  return metric:compute()
end

local function assert_near(expected, actual, tolerance, name)
  if type(expected) ~= "table" then
    return assert.near(expected, actual, tolerance * math.max(1, math.abs(expected)), name)
  end
  assert.are.equal(#expected, #actual, name)
  for index, item in ipairs(expected) do
    assert_near(item, actual[index], tolerance, name)
  end
end

describe("the metrics", function()
  -- Predicts 0, 1, 1, 2, 0, 1 for the labels 0, 0, 1, 2, 2 and an ignored one.
  local scores =
    tensor({ { 3.0, 2, 1 }, { 2, 3, 1 }, { 1, 3, 2 }, { 1, 2, 3 }, { 3, 2, 1 }, { 1, 3, 2 } })
  local target = tensor({ 0, 0, 1, 2, 2, -100 })

  it("count a small example as one would by hand", function()
    local ignoring = { ignore_index = -100 }
    assert.are.equal(3 / 5, value_of(metrics.Accuracy(), scores, target))
    assert.are.equal(4 / 5, value_of(metrics.Accuracy({ top_k = 2 }), scores, target))
    assert.are.same({ 0.5, 1, 0.5 }, value_of(metrics.Recall(), scores, target))
    assert.are.equal(2 / 3, value_of(metrics.Recall({ average = "macro" }), scores, target))
    assert.are.same(
      { { 1, 1, 0 }, { 0, 1, 0 }, { 1, 0, 1 } },
      value_of(metrics.ConfusionMatrix(), scores, target)
    )
    assert.near(
      100 * (1 / 3 + 1 / 2 + 1 / 2) / 3,
      value_of(metrics.MIoU(ignoring), scores, target),
      1e-12
    )
    assert.near(100 * (2 / 3 + 2 / 3) / 2, value_of(metrics.Dice(ignoring), scores, target), 1e-12)
  end)

  it("leave out an ignored label that is also a class", function()
    local labels = tensor({ 0, 0, 1, 2, 2, 1 }, "uint8")
    assert.are.equal(3 / 4, value_of(metrics.Accuracy({ ignore_index = 0 }), scores, labels))
  end)

  it("take the largest class of a dense target", function()
    local dense = etude.dense_target(target, 3) * 0.9
    assert.are.equal(3 / 5, value_of(metrics.Accuracy(), scores, dense))
    assert.are.equal(4 / 5, value_of(metrics.Accuracy({ top_k = 2 }), scores, dense))
  end)

  it("give no credit among the top k for ties or NaN", function()
    local labels = tensor({ 0, 1, 2, 3 })
    assert.are.equal(0.5, value_of(metrics.Accuracy({ top_k = 2 }), etude.zeros({ 4, 4 }), labels))
    assert.are.equal(
      0,
      value_of(metrics.Accuracy({ top_k = 2 }), etude.full({ 4, 4 }, 0 / 0), labels)
    )
  end)

  it("score a class that neither occurs nor is predicted", function()
    local few, labels = scores:narrow(1, 1, 3), target:narrow(1, 1, 3)
    assert.near(50, value_of(metrics.MIoU(), few, labels), 1e-12)
    assert.near(100 * (2 / 3 + 1) / 2, value_of(metrics.Dice(), few, labels), 1e-12)
    assert.are.equal(0.75, value_of(metrics.Recall({ average = "macro" }), few, labels))
  end)

  it("find the perplexity of a uniform guess, in a language model's own fields", function()
    local outputs = { logits = etude.zeros({ 1, 3, 7 }) }
    local batch = { labels = tensor({ { 4, -100, 0 } }) }
    assert.near(7, value_of(metrics.LanguagePerplexity(), outputs, batch), 1e-5)
    assert.are.equal(0.5, value_of(metrics.MaskedAccuracy(), outputs, batch))
  end)

  it("average errors over all elements", function()
    local outputs, wanted = tensor({ { 1.0, 2 }, { 3, 4 } }), tensor({ { 1, 4 }, { 2, 4 } })
    assert.are.equal(5 / 4, value_of(metrics.MeanSquaredError(), outputs, wanted))
    assert.are.equal(3 / 4, value_of(metrics.MeanAbsoluteError(), outputs, wanted))
    assert.error_matches(function()
      value_of(metrics.MeanAbsoluteError(), etude.zeros({ 2, 1 }), etude.zeros({ 2 }))
    end, "MeanAbsoluteError needs outputs and a target of one shape")
  end)

  it("are named as they are logged", function()
    assert.are.equal("top5_accuracy", metrics.Accuracy({ top_k = 5 }).name)
    assert.are.equal("binary_f1_score", metrics.BinaryF1Score().name)
    assert.are.equal("miou", metrics.MIoU().name)
  end)

  it("refuse outputs that do not suit", function()
    for message, misuse in pairs({
      ["BinaryF1Score has 2 classes, but the outputs are float32[6, 3]"] = {
        metrics.BinaryF1Score(),
        target,
      },
      ["top_k is 5, but the outputs have only 3 classes"] = {
        metrics.Accuracy({ top_k = 5 }),
        target,
      },
      ["the outputs are float32[6, 3] but the target is int64[6, 1]"] = {
        metrics.Accuracy(),
        target:unsqueeze(2),
      },
      ["needs a tensor of labels in the batch's field target"] = { metrics.Recall(), {} },
    }) do
      assert.error_matches(function()
        value_of(misuse[1], scores, misuse[2])
      end, message, 1, true)
    end
  end)
end)

-- Each metric with random data of 11 rows, and the Python that makes its peer.
local function random_cases()
  etude.seed(7)
  local function with_holes(labels, hole)
    return etude.where(etude.rand(labels:shape()):lt(0.2), hole, labels)
  end
  local classes = { etude.randn({ 11, 4, 5 }), with_holes(etude.randint(0, 4, { 11, 5 }), -100) }
  local pixels = { etude.randn({ 11, 4, 3, 2 }), with_holes(etude.randint(0, 4, { 11, 3, 2 }), -1) }
  local all_pixels = { pixels[1], etude.randint(0, 4, { 11, 3, 2 }) }
  local tokens = { etude.randn({ 11, 5, 6 }), with_holes(etude.randint(0, 6, { 11, 5 }), -100) }
  local binary = { etude.randn({ 11, 2 }), etude.randint(0, 2, { 11 }) }
  local numbers = { etude.randn({ 11, 3 }), etude.randn({ 11, 3 }) }
  local function smooth_loss(outputs, wanted)
    return (outputs - wanted):tanh():square():mean()
  end
  return {
    { metrics.Accuracy(), classes, "MulticlassAccuracy(4, average='micro', ignore_index=-100)" },
    {
      metrics.Accuracy({ top_k = 2 }),
      classes,
      "MulticlassAccuracy(4, 2, 'micro', ignore_index=-100)",
    },
    { metrics.Recall(), classes, "MulticlassRecall(4, average=None, ignore_index=-100)" },
    { metrics.ConfusionMatrix(), classes, "MulticlassConfusionMatrix(4, ignore_index=-100)" },
    { metrics.CrossEntropy(), classes, "CrossEntropy()" },
    {
      metrics.LossMetric({ loss_function = etude.cross_entropy }),
      classes,
      "LossMetric(cross_entropy)",
    },
    {
      metrics.LossMetric({ loss_function = smooth_loss }),
      numbers,
      "LossMetric(lambda x, y: (x - y).tanh().square().mean())",
    },
    { metrics.MIoU({ num_classes = 4 }), pixels, "MIoU(4)" },
    { metrics.Dice(), all_pixels, "Dice(3)", tolerance = 0.005 }, -- the peer rounds to 2 decimals
    { metrics.LanguageCrossEntropy(), tokens, "LanguageCrossEntropy()" },
    { metrics.LanguagePerplexity(), tokens, "LanguagePerplexity()" },
    { metrics.MaskedAccuracy(), tokens, "MaskedAccuracy()" },
    { metrics.BinaryF1Score(), binary, "BinaryF1Score()" },
    { metrics.MeanSquaredError(), numbers, "MeanSquaredError()" },
    { metrics.MeanAbsoluteError(), numbers, "MeanAbsoluteError()" },
  }
end

local PEER = [[
import json, sys, torch
from composer.metrics import *
from torch.nn.functional import cross_entropy
from torchmetrics import MeanAbsoluteError, MeanSquaredError
from torchmetrics.classification import MulticlassAccuracy, MulticlassConfusionMatrix
from torchmetrics.classification import MulticlassRecall
values = []
for source, outputs, target in json.load(sys.stdin):
    metric = eval(source)
    metric.update(torch.tensor(outputs), torch.tensor(target))
    values.append(torch.as_tensor(metric.compute()).tolist())
print(json.dumps(values))
]]

describe("every metric", function()
  it("has one value however the rows are split, and reads nothing before it is asked", function()
    for _, case in ipairs(random_cases()) do
      local metric, outputs, target = case[1], table.unpack(case[2])
      local whole = value_of(metric:clone(), outputs, target)
      local launches = etude.stats().launches
      for _, rows in ipairs({ { 1, 1 }, { 2, 7 }, { 9, 3 } }) do
        metric:update(outputs:narrow(1, table.unpack(rows)), target:narrow(1, table.unpack(rows)))
      end
      assert.is_true(etude.info().eager or launches == etude.stats().launches, case[3])
      assert_near(whole, metric:compute(), 1e-6, case[3])
    end
  end)

  it("reports a label that is out of range", function()
    for _, case in ipairs(random_cases()) do
      local metric, outputs, target = case[1], table.unpack(case[2])
      for _, stray in ipairs(target:is_floating_point() and {} or { 6, -2 }) do
        assert.error_matches(function()
          value_of(metric:clone(), outputs, etude.full_like(target, stray))
        end, "label " .. stray .. " is out of range", 1, true)
      end
    end
  end)

  it("names itself in that report", function()
    assert.error_matches(function()
      value_of(etude.metrics.Accuracy(), etude.zeros({ 1, 3 }), etude.tensor({ 3 }))
    end, "Accuracy at .*values_spec.lua:%d+: label 3 is out of range")
  end)

  suite.it_with_peers("agrees with torchmetrics or Composer", function()
    local cases, questions = random_cases(), {}
    for index, case in ipairs(cases) do
      questions[index] = { case[3], case[2][1]:totable(), case[2][2]:totable() }
    end
    local stdout = command.output_of(
      { suite.composer_python, "-c", PEER },
      { stdin = json.encode(questions) }
    )
    local expected = json.decode(stdout)
    for index, case in ipairs(cases) do
      local value = value_of(case[1], table.unpack(case[2]))
      assert_near(
        expected[index],
        value,
        case.tolerance and case.tolerance / value or 1e-5,
        case[3]
      )
    end
  end)
end)
