---ResNet and ViT as timm stores them, which is under our own names.
local option = require("etude.option")
local processors = require("etude.pretrained.processors")
local tables = require("etude.tables")

local RESNET_DEPTHS =
  { resnet18 = 18, resnet34 = 34, resnet50 = 50, resnet101 = 101, resnet152 = 152 }
local VIT_SIZES = {
  tiny = { width = 192, depth = 12, heads = 3 },
  small = { width = 384, depth = 12, heads = 6 },
  base = { width = 768, depth = 12, heads = 12 },
  large = { width = 1024, depth = 24, heads = 16 },
}
local VIT_ARGUMENTS = {
  "img_size",
  "patch_size",
  "in_chans",
  "num_classes",
  "embed_dim",
  "depth",
  "num_heads",
  "mlp_ratio",
  "qkv_bias",
}
local INPUT_SIZE = option.custom("a list of channels, height and width", function(value)
  local is_right = tables.is_list(value) and #value == 3
  for _, count in ipairs(is_right and value or {}) do
    is_right = is_right and math.type(count) == "integer" and count > 0
  end
  return is_right and value or nil
end, { default = { 3, 224, 224 } })

---Older files have these settings at the top.
---@param config etude.pretrained.Config
---@return etude.pretrained.Config
local function data_settings(config)
  return config.values.pretrained_cfg and config:section("pretrained_cfg") or config
end

---That of timm's evaluation, at the size that the model was trained at.
---@param config etude.pretrained.Config
---@return table
local function preprocessing_of(config)
  local data = data_settings(config)
  data:expect("interpolation", "bicubic", "bilinear")
  data:expect("crop_mode", "center", "squash")
  local channels, height, width = table.unpack(data:get("input_size", INPUT_SIZE))
  if height ~= width then
    data:refuse("input_size", "Etude has only squares")
  end
  local side = math.floor(height / data:get("crop_pct", option.number({ min = 0.01 }), 0.875))
  local numbers = processors.per_channel(channels)
  local transforms = {
    {
      name = "Resize",
      size = data.values.crop_mode == "squash" and { side, side } or side,
      interpolation = data.values.interpolation or "bicubic",
    },
    { name = "CenterCrop", size = height },
    {
      name = "Normalize",
      mean = data:get("mean", numbers, { 0.485, 0.456, 0.406 }),
      std = data:get("std", numbers, { 0.229, 0.224, 0.225 }),
    },
  }
  return { kind = "image", channels = channels, transforms = transforms }
end

---@param config etude.pretrained.Config
---@return string[]?
local function classes_of(config)
  local names = config.values.label_names
  if not tables.is_list(names) or #names == 0 then
    return nil
  end
  local descriptions, classes = config:section("label_descriptions").values, {}
  for index, name in ipairs(names) do
    classes[index] = tostring(descriptions[name] or name)
  end
  return classes
end

---@param config etude.pretrained.Config
---@param architecture string
---@return table? options
local function vit_options(config, architecture)
  local kind, size, patch, image = architecture:match("^(%l+)_(%l+)_patch(%d%d?)_(%d%d%d)$")
  if kind ~= "vit" and kind ~= "deit" or not VIT_SIZES[size] then
    return nil
  end
  config:expect("global_pool", "token")
  local arguments, usual = config:section("model_args"), VIT_SIZES[size]
  arguments:expect_only(VIT_ARGUMENTS)
  local width = arguments:count("embed_dim", usual.width)
  return {
    image_size = arguments:count("img_size", tonumber(image)),
    patch_size = arguments:count("patch_size", tonumber(patch)),
    width = width,
    depth = arguments:count("depth", usual.depth),
    heads = arguments:count("num_heads", usual.heads),
    mlp_width = math.floor(width * arguments:number("mlp_ratio", 4)),
    qkv_bias = arguments:flag("qkv_bias", true),
    eps = 1e-6,
  }
end

---@param config etude.pretrained.Config
---@param architecture string
---@return table? options
local function resnet_options(config, architecture)
  if not RESNET_DEPTHS[architecture] then
    return nil
  end
  config:expect("global_pool", "avg")
  config:section("model_args"):expect_only({ "in_chans", "num_classes" })
  return { depth = RESNET_DEPTHS[architecture] }
end

---@param config etude.pretrained.Config
---@return etude.pretrained.Format
return function(config)
  local architecture = config:get("architecture", option.string())
  local of_resnet = resnet_options(config, architecture)
  local options = of_resnet or vit_options(config, architecture)
  if not options then
    config:refuse(
      "architecture",
      "of timm's, Etude has resnet18 to resnet152, and plain ViT and DeiT"
    )
  end
  ---@cast options -nil
  local channels = data_settings(config):get("input_size", INPUT_SIZE)[1]
  options.channels = config:section("model_args"):count("in_chans", channels)
  options.num_classes = config:get("num_classes", option.integer({ min = 0 }), 1000)
  return {
    family = of_resnet and "resnet" or "vit",
    head = of_resnet and "fc" or "head",
    preprocessing_of = preprocessing_of,
    options_of = function()
      return options, classes_of(config)
    end,
    stored_names = function(name)
      return { name }
    end,
  }
end
