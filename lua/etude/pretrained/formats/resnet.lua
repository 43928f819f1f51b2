---ResNet as Transformers stores it. Ours has the names of torchvision and timm.
local errors = require("etude.errors")
local option = require("etude.option")

local WIDTHS = { basic = { 64, 128, 256, 512 }, bottleneck = { 256, 512, 1024, 2048 } }
local LAYOUTS = {
  [18] = { layer_type = "basic", depths = { 2, 2, 2, 2 } },
  [34] = { layer_type = "basic", depths = { 3, 4, 6, 3 } },
  [50] = { layer_type = "bottleneck", depths = { 3, 4, 6, 3 } },
  [101] = { layer_type = "bottleneck", depths = { 3, 4, 23, 3 } },
  [152] = { layer_type = "bottleneck", depths = { 3, 8, 36, 3 } },
}
local LAYERS = {
  conv1 = "resnet.embedder.embedder.convolution",
  bn1 = "resnet.embedder.embedder.normalization",
  fc = "classifier.1",
}
local IN_A_BLOCK = {
  conv1 = "layer.0.convolution",
  bn1 = "layer.0.normalization",
  conv2 = "layer.1.convolution",
  bn2 = "layer.1.normalization",
  conv3 = "layer.2.convolution",
  bn3 = "layer.2.normalization",
  ["downsample.0"] = "shortcut.convolution",
  ["downsample.1"] = "shortcut.normalization",
}

local format = { family = "resnet", head = "fc", processor = "ConvNext" }

---@param config etude.pretrained.Config
---@return integer?
local function depth_of(config)
  config:expect("layer_type", "basic", "bottleneck")
  local layer_type = config.values.layer_type or "bottleneck"
  config:expect("hidden_sizes", WIDTHS[layer_type])
  local depths = config:get("depths", option.list(), LAYOUTS[50].depths)
  for depth, layout in pairs(LAYOUTS) do
    local is_same = layout.layer_type == layer_type and #depths == #layout.depths
    for stage, count in ipairs(layout.depths) do
      is_same = is_same and depths[stage] == count
    end
    if is_same then
      return depth
    end
  end
  config:refuse("depths", "Etude has ResNet-18, 34, 50, 101 and 152")
end

---@param config etude.pretrained.Config
---@return table options
---@return string[]? classes
function format.options_of(config)
  config:expect("hidden_act", "relu")
  config:expect("embedding_size", 64)
  config:expect("downsample_in_first_stage", false)
  config:expect("downsample_in_bottleneck", false)
  local num_classes, classes = config:labels()
  local channels = config:count("num_channels", 3)
  return { depth = depth_of(config), channels = channels, num_classes = num_classes }, classes
end

---@param options table
---@return table
function format.config_of(options)
  local layout = LAYOUTS[options.depth]
  local inexpressible = not layout and "depth"
    or options.output_stride ~= 32 and "output_stride"
    or options.num_classes == 0 and "num_classes"
  if inexpressible then
    errors.fail(
      "Transformers' ResNet cannot express %s = %d",
      inexpressible,
      options[inexpressible]
    )
  end
  return {
    model_type = "resnet",
    architectures = { "ResNetForImageClassification" },
    num_channels = options.channels,
    embedding_size = 64,
    hidden_act = "relu",
    layer_type = layout.layer_type,
    depths = layout.depths,
    hidden_sizes = WIDTHS[layout.layer_type],
  }
end

---@param stored string
---@return string
function format.usual_name(stored)
  local is_whole = stored:find("^resnet%.") or stored:find("^classifier%.")
  return is_whole and stored or "resnet." .. stored
end

---@param name string
---@return string[]
function format.stored_names(name)
  local layer, last = name:match("^(.*)%.([%l_]+)$")
  local stage, block, inner = layer:match("^layer(%d)%.(%d+)%.(.*)$")
  if not stage then
    return { LAYERS[layer] .. "." .. last }
  end
  local path = ("resnet.encoder.stages.%d.layers.%s"):format(tonumber(stage) - 1, block)
  return { ("%s.%s.%s"):format(path, IN_A_BLOCK[inner], last) }
end

return format
