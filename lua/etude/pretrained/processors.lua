---Transformers' image processors as our preprocessing, and back.
local errors = require("etude.errors")
local option = require("etude.option")
local step_options = require("etude.data.steps.options")

local processors = {}

local INTERPOLATIONS = { [2] = "bilinear", [3] = "bicubic" } -- by Pillow's numbers
local RESAMPLES = { bilinear = 2, bicubic = 3 }
local HALVES = { 0.5, 0.5, 0.5 }
local SMALLEST_UNCROPPED = 384 -- ConvNext's processor squashes images to this size or more

---What each assumes where its file is silent. A lone size is a square's, or else the short side's.
local KINDS = {
  ViT = { size = 224, is_square = true, resample = 2, mean = HALVES, std = HALVES },
  DeiT = { size = 256, is_square = true, crop = 224, resample = 3, mean = HALVES, std = HALVES },
  ConvNext = { size = 384, crop_pct = 0.875, resample = 3, mean = HALVES, std = HALVES },
  Bit = {
    size = 224,
    crop = 224,
    resample = 3,
    mean = { 0.48145466, 0.4578275, 0.40821073 },
    std = { 0.26862954, 0.26130258, 0.27577711 },
  },
}

---An option with a number for each channel, or one for all.
---@param channels integer
---@return etude.Option
function processors.per_channel(channels)
  return option.custom(("a number or a list of %d"):format(channels), function(value)
    local numbers = {}
    for channel = 1, channels do
      numbers[channel] = type(value) ~= "table" and value or value and value[channel]
      if type(numbers[channel]) ~= "number" then
        return nil
      end
    end
    return numbers
  end)
end

---@param config etude.pretrained.Config
---@param name string
---@param default integer
---@param is_square? boolean
---@return integer|integer[] size The short side, or the height and the width.
local function size_of(config, name, default, is_square)
  if type(config.values[name]) ~= "table" then
    local side = config:count(name, default)
    return is_square and { side, side } or side
  end
  local size = config:section(name)
  size:expect_only({ "shortest_edge", "height", "width" })
  local side = option.integer({ min = 1, required = true })
  return size:count("shortest_edge") or { size:get("height", side), size:get("width", side) }
end

---@param config etude.pretrained.Config
---@param kind table
---@return table[] transforms
local function geometry_of(config, kind)
  local transforms, crop = {}, nil
  if config:flag("do_resize", true) then
    config:expect("resample", 2, 3)
    local size = size_of(config, "size", kind.size, kind.is_square)
    if kind.crop_pct and type(size) == "number" and size < SMALLEST_UNCROPPED then
      local share = config:get("crop_pct", option.number({ min = 0.01, max = 1 }), kind.crop_pct)
      crop, size = size, math.floor(size / share)
    elseif kind.crop_pct and type(size) == "number" then
      size = { size, size }
    end
    local interpolation = INTERPOLATIONS[config:count("resample", kind.resample)]
    transforms[1] = { name = "Resize", size = size, interpolation = interpolation }
  end
  if config:flag("do_center_crop", kind.crop ~= nil) then
    crop = size_of(config, "crop_size", kind.crop or kind.size)
  end
  transforms[#transforms + 1] = crop and { name = "CenterCrop", size = crop }
  return transforms
end

---@param config etude.pretrained.Config Of preprocessor_config.json.
---@param default string The kind that the model has unless the file names one.
---@param channels integer
---@return table preprocessing
function processors.read(config, default, channels)
  local key = config.values.image_processor_type and "image_processor_type"
    or "feature_extractor_type"
  local named = config:get(key, option.string(), default)
  local kind = KINDS[named:gsub("ImageProcessor.*", ""):gsub("FeatureExtractor", "")]
  if not kind then
    config:refuse(key, "Etude has those of ViT, DeiT, ConvNext and Bit")
  end
  config:expect("do_rescale", true)
  config:expect("do_pad", false)
  if math.abs(config:number("rescale_factor", 1 / 255) * 255 - 1) > 1e-6 then
    config:refuse("rescale_factor", "Etude divides by 255")
  end

  local transforms, numbers = geometry_of(config, kind), processors.per_channel(channels)
  if config:flag("do_normalize", true) then
    local mean = config:get("image_mean", numbers, kind.mean)
    local std = config:get("image_std", numbers, kind.std)
    table.insert(transforms, { name = "Normalize", mean = mean, std = std })
  end
  return { kind = "image", channels = channels, transforms = transforms }
end

---@param preprocessing table
---@return table<string, table> steps By name.
local function steps_of(preprocessing)
  local steps, position = {}, 1
  for _, name in ipairs({ "Resize", "CenterCrop", "Normalize" }) do
    local transform = preprocessing.transforms[position]
    if transform and transform.name == name then
      steps[name], position = transform, position + 1
    end
  end
  if preprocessing.transforms[position] then
    errors.fail(
      "Transformers cannot express the preprocessing's %s; it has Resize, CenterCrop and "
        .. "Normalize, in that order",
      preprocessing.transforms[position].name
    )
  end
  return steps
end

---@param preprocessing table
---@return table config For preprocessor_config.json.
function processors.config_of(preprocessing)
  local steps = steps_of(preprocessing)
  local resize, crop, normalize = steps.Resize, steps.CenterCrop, steps.Normalize
  local config = {
    image_processor_type = "BitImageProcessor", -- the one that has all three steps
    do_convert_rgb = preprocessing.channels ~= 1,
    do_resize = resize ~= nil,
    do_center_crop = crop ~= nil,
    crop_size = crop and step_options.sides(crop.size),
    do_normalize = normalize ~= nil,
    image_mean = normalize and normalize.mean,
    image_std = normalize and normalize.std,
  }
  if resize and resize.max_size then
    errors.fail("Transformers cannot express the max_size of the preprocessing's Resize")
  elseif resize then
    local is_short_side = type(resize.size) == "number"
    config.size = is_short_side and { shortest_edge = resize.size }
      or step_options.sides(resize.size)
    config.resample = RESAMPLES[resize.interpolation or "bilinear"]
      or errors.fail("Transformers cannot express the interpolation '%s'", resize.interpolation)
  end
  return config
end

return processors
