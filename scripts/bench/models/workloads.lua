---The workloads of `etude bench`, and more with other shapes. twins.py has PyTorch's twins.
local etude = require("etude")
local standard = require("etude.cli.workloads")

---@param base string A standard workload, whose optimizer it takes.
---@param model fun(): table
---@param batch? fun(): table By default that of the base.
---@return etude.cli.Workload
local function variant(base, model, batch)
  local workload = standard[base]
  return { model = model, batch = batch or workload.batch, optimizer = workload.optimizer }
end

---@param count integer
---@param side integer
---@return fun(): table
local function photos(count, side)
  return function()
    return {
      input = etude.randn({ count, 3, side, side }),
      target = etude.randint(0, 1000, { count }),
    }
  end
end

---@param family string
---@param options? table
---@return fun(): table
local function model_of(family, options)
  return function()
    return etude.models[family](options)
  end
end

local resnet18 = model_of("resnet", { depth = 18 })

---Eight sentences, of 128 tokens down to 44, padded to one length.
---@return table
local function padded_sentences()
  local lengths = 128 - 12 * etude.arange(8):unsqueeze(2)
  return {
    input = etude.randint(0, 30522, { 8, 128 }),
    attention_mask = etude.arange(128):lt(lengths):long(),
    target = etude.randint(0, 2, { 8 }),
  }
end

---@type table<string, etude.cli.Workload>
local workloads = {
  ["resnet18-160"] = variant("resnet50", resnet18, photos(16, 160)),
  ["resnet18-batch7"] = variant("resnet50", resnet18, photos(7, 150)),
  ["resnet18-batch1"] = variant("resnet50", resnet18, photos(1, 224)),
  efficientnet = variant("resnet50", model_of("efficientnet", { drop_path = 0 }), photos(8, 224)),
  vit = variant("gpt2", model_of("vit", { qkv_bias = true }), photos(4, 224)),
  unet = variant("resnet50", model_of("unet", { dice_weight = 0 }), function()
    return {
      input = etude.randn({ 3, 4, 128, 128 }),
      target = etude.randint(0, 4, { 3, 128, 128 }),
    }
  end),
  ["bert-padded"] = variant(
    "gpt2",
    model_of("bert", { task = "classify", num_hidden_layers = 4 }),
    padded_sentences
  ),
  ["gpt-small-5x201"] = variant("gpt-small", standard["gpt-small"].model, function()
    return { input = etude.randint(0, 256, { 5, 201 }), target = etude.randint(0, 256, { 5, 201 }) }
  end),
  ["plain-resnet56"] = variant("resnet56", function()
    return require("models.plain").resnet(9)
  end),
  ["plain-gpt-small"] = variant("gpt-small", function()
    return require("models.plain").transformer(256, 4)
  end),
}
return setmetatable(workloads, { __index = standard })
