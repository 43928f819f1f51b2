local etude = require("etude")

-- The message of a recipe that must fail.
local function failure(source)
  local environment = { etude = etude, nn = etude.nn, x = etude.ones({ 2, 3 }) }
  local ok, message = pcall(assert(load(source, "@recipe.lua", "t", environment)))
  assert.is_false(ok)
  return message
end

local NET = [[
local Net = nn.module("Net")
function Net:init()
  self.heads = { nn.Linear(4, 1) }
end
function Net:forward(input)
  %s
end
local net = nn.Sequential({ Net() })
%s
net(x)]]

describe("an error", function()
  for name, line in pairs({
    ["a plain call"] = "local y = self.heads[1](input)",
    ["a tail call"] = "return self.heads[1](input)",
  }) do
    it("names the user's line and the layer from " .. name, function()
      local expected = "^recipe.lua:6: .*float32%[2, 3%].* %(in Linear '0.heads.0'%)$"
      assert.matches(expected, failure(NET:format(line, "")))
      local hook = "net[1].heads[1]:register_forward_hook(function() end)"
      assert.matches(expected, failure(NET:format(line, hook)))
    end)
  end

  it("names the user's own module for an operator", function()
    local message = failure(NET:format("return input:matmul(input)", ""))
    assert.matches("^recipe.lua:6: matmul.* %(in Net '0'%)$", message)
  end)

  it("from etude.fail gets the same place, also in a tail call", function()
    local message = failure(NET:format('return etude.fail("%d is too few", 3)', ""))
    assert.are.equal("recipe.lua:6: 3 is too few (in Net '0')", message)
  end)

  for source, expected in pairs({
    ["nn.Linear(0, 1)"] = "Linear: in_features must be an integer, at least 1, but is 0",
    ["nn.Linear(1)"] = "Linear needs out_features",
    ["nn.Linear(1, 1, { bais = false })"] = "Linear has no option 'bais'; did you mean 'bias'?",
    ["nn.Conv2d(1, 1, 3, 2)"] = "Conv2d takes its options in a table, but got 2",
    ["nn.Conv2d(1, 1, { 3 })"] = "Conv2d: kernel_size must be an integer of at least 1, or {",
    ["nn.Conv2d(3, 4, 1, { groups = 2 })"] = "Conv2d: 2 groups must divide both 3 and 4 channels",
    ["nn.Dropout(1.5)"] = "Dropout: p must be a number, at least 0 and at most 1, but is 1.5",
    ["nn.Softmax()"] = "Softmax needs axis",
    ["nn.Conv2D"] = "etude.nn has no member 'Conv2D'; did you mean 'Conv2d'?",
    ["nn.Sequential(nn.ReLU(), nn.Tanh())"] = "Sequential takes one list",
    ["nn.Sequential({ nn.ReLU })"] = "Sequential: item 1 must be a module, such as nn.ReLU(), "
      .. "but is the class ReLU",
    ["nn.module('Gate')(x)"] = "Gate has no init, so it takes no arguments",
    ["nn.Linear(3, 1)(nn.ReLU(), x)"] = "linear needs a tensor, but got a module; call a layer as",
    ["nn.ModuleList()(x)"] = "ModuleList has no forward method",
    ["nn.BatchNorm2d(3)(x)"] = "the input must be [batch, channels, height, width], but is",
    ["nn.LayerNorm(4)(x)"] = "layer_norm takes 4 features on the last axis, but its input is",
    ["nn.RMSNorm(4, { elementwise_affine = false })(x)"] = "it takes 4 features on the last axis",
    ["nn.LayerNorm(3)(x:long())"] = "layer_norm needs floating-point input, but got int64[2, 3]",
    ["etude.rms_norm(x:sum())"] = "rms_norm needs input with an axis, but got float32[]",
    ["etude.layer_norm(x, { eps = -1 })"] = "layer_norm: eps must be at least 0",
    ["nn.GroupNorm(2, 3)"] = "GroupNorm: 3 channels cannot be split into 2 groups",
    ["nn.GroupNorm(2, 4)(x)"] = "group_norm takes 4 channels, but its input is float32[2, 3]",
    ["nn.GroupNorm(1, 4, { affine = false })(x)"] = "it takes 4 channels, but its input is",
    ["etude.group_norm(x, 2)"] = "group_norm: the channels of float32[2, 3] cannot be split into 2",
    ["nn.Embedding(4, 2)(x)"] = "embedding: the input must be integers, but got float32[2, 3]",
    ["nn.Embedding(4, 2, { padding_idx = 4 })"] = "Embedding: padding_idx must be below 4",
    ["nn.Upsample({})"] = "Upsample needs either size or scale_factor, and not both",
    ["nn.Upsample({ size = 2 })(x)"] = "interpolate needs images of shape [batch, channels, height",
    ["nn.Upsample({ scale_factor = 0.4 })(x:view(1, 1, 2, 3))"] = "interpolate: "
      .. "float32[1, 1, 2, 3] cannot become 0 x 1 pixels",
    ["nn.Upsample({ size = 1 << 16 })(x:view(1, 1, 2, 3))"] = "interpolate: "
      .. "an image may have at most 2^31 - 1 pixels",
    ["nn.Upsample({ size = 2, mode = 'bilinear' })(x:long():view(1, 1, 2, 3))"] = "bilinear "
      .. "interpolation needs floating-point input",
    ["nn.ConvTranspose2d(3, 1, 2)(x:view(1, 2, 3, 1))"] = "conv_transpose2d takes 3 channels",
    ["nn.ConvTranspose2d(2, 1, 2, { output_padding = 1 })(x:view(1, 2, 3, 1))"] = "conv_"
      .. "transpose2d: output_padding must be less than the stride 1, but is 1",
    ["nn.ConvTranspose2d(2, 1, 2, { padding = 1 })(x:view(1, 2, 3, 1))"] = "conv_transpose2d: "
      .. "a padding of 1 leaves no output",
    ["nn.init.normal(x)"] = "nn.init has no member 'normal'; did you mean 'normal_'?",
    ["nn.init.normal_(x, 0, 0.02)"] = "normal_ takes its options in a table, but got 0",
    ["nn.init.zeros_(nn.ReLU())"] = "zeros_ needs a tensor, but got a",
    ["nn.init.uniform_(x, { a = 2 })"] = "uniform_: a must not be above b, but they are 2 and 1",
    ["nn.init.xavier_normal_(x[1])"] = "a weight needs two axes or more to have a fan-in",
    ["nn.Parameter({ 1 })"] = "a parameter must be a tensor, but is a table",
    ["nn.ReLU():load_state_dict(1)"] = "load_state_dict needs a table of tensors, but got 1",
  }) do
    it("explains " .. source, function()
      assert.matches("recipe.lua:2: " .. expected, failure("\nreturn " .. source), 1, true)
    end)
  end
end)
