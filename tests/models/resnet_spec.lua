local command = require("support.command")
local etude = require("etude")
local image_models = require("support.image_models")
local runs = require("support.runs")
local suite = require("support.suite")
local resnet = etude.models.resnet

local COUNTS = {
  [9] = 2440266,
  [20] = 272474,
  [56] = 855770,
  [18] = 11689512,
  [34] = 21797672,
  [50] = 25557032,
  [101] = 44549160,
  [152] = 60192808,
}

describe("models.resnet", function()
  before_each(function()
    etude.seed(0)
  end)

  it("overfits a batch", function()
    image_models.assert_overfits(resnet({ depth = 20 }), image_models.labelled(4, 3, 8), {
      lr = 0.01,
    })
  end)

  it("runs in bfloat16", function()
    image_models.assert_autocasts(resnet({ depth = 20 }), image_models.labelled(4, 3, 8))
  end)

  it("is rebuilt from its options, and runs its example", function()
    local model = resnet({ depth = 9, channels = 1, num_classes = 2, class_weights = { 1, 3 } })
    image_models.assert_rebuilds(model)
    assert.are.same({ 1, 2 }, model:eval()(model:example()):shape())
  end)

  it("scales CIFAR's depths by their width", function()
    assert.are.same({ 8, 16, 16 }, resnet({ depth = 9, width = 4 }).stage_channels)
    assert.are.same({ 4, 8, 16 }, resnet({ depth = 20, width = 4 }).stage_channels)
  end)

  it("keeps a whitening stem through training, a checkpoint and a model folder", function()
    local folder <close> = command.temporary_folder()
    local batch = image_models.labelled(8, 3, 10)
    local filters = etude.nn.WhiteningConv2d(3, 2):fit(batch.input).weight:totable()
    local model = resnet({ depth = 9, width = 4, whitening = batch.input })
    local trainer = etude.Trainer({
      model = model,
      train_dataloader = etude.data.Loader(etude.data.tensors(batch), { batch_size = 4 }),
      optimizers = etude.optim.SGD({ lr = 0.01, weight_decay = 0.1 }),
      max_duration = "1ep",
      save_folder = folder.path .. "/run",
      progress_bar = false,
    })
    trainer:fit()
    trainer:close()
    etude.save_model(folder.path .. "/model", model)

    local resumed, loaded = resnet(model.options), etude.load_model(folder.path .. "/model")
    etude.Trainer({ model = resumed, load_path = folder.path .. "/run/latest-rank0.safetensors" })
    for _, each in ipairs({ model, resumed, loaded }) do
      assert.are.same(filters, each.whitening.weight:totable())
    end
    local traced = etude.load_model(folder.path .. "/model", { program = true })
    local input = { input = etude.rand({ 2, 3, 32, 32 }) }
    for _, copy in ipairs({ resumed, loaded, traced }) do
      assert.is_near(0, (copy:predict(input) - model:predict(input)):abs():max():item(), 1e-5)
    end
  end)

  it("lists its layers in the order in which they run", function()
    local model, listed, ran = resnet({ depth = 20 }), {}, {}
    for name, module in model:named_modules() do
      if #module:children() == 0 then
        table.insert(listed, name)
        module:register_forward_hook(function()
          table.insert(ran, name)
        end)
      end
    end
    model(image_models.labelled(2, 3, 8))
    assert.are.same(listed, ran)
  end)

  it("draws Kaiming's weights and uniform gains, unless told otherwise", function()
    local block = resnet({ depth = 20 }).layer3[2]
    assert.is_near(math.sqrt(2 / (64 * 9)), block.conv1.weight:std():item(), 0.002)
    assert.is_near(0.5, block.bn1.weight:mean():item(), 0.15)

    local model = resnet({ depth = 20, initializers = { "linear_log_constant_bias" } })
    assert.are.equal(1, model.bn1.weight:min():item())
    assert.is_near(-math.log(10), model.fc.bias[1]:item(), 1e-6)
  end)

  it("gives each stage's features, and dilates in place of striding", function()
    local shapes, model = {}, resnet({ depth = 18, output_stride = 8, num_classes = 0 })
    for index, features in ipairs(model:features(etude.zeros({ 2, 3, 32, 32 }))) do
      shapes[index] = table.concat(features:shape(), " ")
    end
    assert.are.same({ "2 64 8 8", "2 128 4 4", "2 256 4 4", "2 512 4 4" }, shapes)
    assert.are.same({ 2, 2 }, model.layer4[1].conv1.dilation)
    assert.are.same({ 4, 4 }, model.layer4[2].conv1.dilation)
    assert.is_nil(model.fc)
  end)

  it("lets a block's branch be overridden", function()
    local block = resnet({ depth = 20 }).layer1[1]
    function block:branch(x)
      return etude.ones_like(x)
    end
    assert.are.equal("ResNetBasicBlock", block.class_name)
    assert.are.same({ 0, 3 }, block(etude.tensor({ -2.0, 2.0 })):totable())
  end)

  describe("loss", function()
    local LOGITS = { { 0.0, math.log(3) }, { 0.0, 0.0 } }
    local function loss(options, target)
      options.depth, options.num_classes = 20, 2
      return resnet(options):loss(etude.tensor(LOGITS), { target = etude.tensor(target) })
    end

    it("weighs the classes", function()
      local expected = (3 * math.log(4 / 3) + math.log(2)) / 4
      assert.is_near(expected, loss({ class_weights = { 1, 3 } }, { 1, 0 }):item(), 1e-6)
    end)

    it("sums binary cross-entropy over the classes, for labels and dense targets", function()
      local first, second = math.log(2) + math.log(4 / 3), 2 * math.log(2)
      local function binary(target, weights)
        return loss({ loss = "binary_cross_entropy", class_weights = weights }, target)
      end
      assert.is_near((first + second) / 2, binary({ 1, 0 }):item(), 1e-6)
      assert.is_near((first + second) / 2, binary({ { 0.0, 1.0 }, { 1.0, 0.0 } }):item(), 1e-6)
      assert.is_near(2 * math.log(2), binary({ 1, 0 }, { 2, 0 }):item(), 1e-6)

      local one_ignored = binary({ 1, -100 })
      assert.is_near(first, one_ignored:item(), 1e-6)
      assert.are.equal(1, one_ignored.count:item())
    end)
  end)

  it("names what is wrong with its options or its input", function()
    for message, options in pairs({
      ["depth must be one of 9, 18, 20, 34"] = { depth = 19 },
      ["did you mean 'num_classes'"] = { num_class = 2 },
      ["class_weights has 2 items, but there are 10"] = { depth = 20, class_weights = { 1, 2 } },
      ["each a number, at least 0"] = { class_weights = { 1, -1 } },
      ["output_stride is for the ImageNet depths"] = { depth = 20, output_stride = 8 },
      ["width is for the depths 9, 20 and 56"] = { depth = 18, width = 8 },
      ["whitening is for depth 9"] = { depth = 20, whitening = true },
    }) do
      assert.error_matches(function()
        resnet(options)
      end, message, 1, true)
    end
    local _, message = pcall(resnet({ depth = 20 }), { input = etude.zeros({ 2, 8, 8, 3 }) })
    assert.matches("resnet_spec.lua:%d+: resnet with channels = 3 takes images as", message)
  end)

  -- Last, so that no later read makes the tape draw all these weights.
  for depth, count in require("pl.tablex").sort(COUNTS) do
    it(("has %d parameters at depth %d"):format(count, depth), function()
      assert.are.equal(count, runs.parameter_count(resnet({ depth = depth })))
    end)

    suite.it_long(("overfits a batch at depth %d"):format(depth), function()
      local batch = image_models.labelled(4, 3, 64)
      image_models.assert_overfits(resnet({ depth = depth }), batch, { lr = 3e-4, steps = 150 })
    end)
  end
end)
