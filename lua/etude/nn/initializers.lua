---`nn.init`: the ways to draw weights, by the names and defaults of PyTorch and Composer. Each
---writes in place, unseen by gradients, and returns the tensor.
local errors = require("etude.errors")
local etude = require("etude")
local lazy = require("etude.lazy")
local native = require("etude.native")
local tables = require("etude.tables")
local truncated_normal = require("etude.nn.truncated_normal")
local nn, option = etude.nn, etude.option

---@alias etude.nn.Initializer fun(tensor: etude.Tensor, options?: table): etude.Tensor

---@class etude.nn.init
---@field constant_ fun(tensor: etude.Tensor, value: number|{ value: number }): etude.Tensor Fills it with a value.
---@field kaiming_normal_ etude.nn.Initializer Draws with He's spread.
---@field kaiming_uniform_ etude.nn.Initializer Draws with He's spread.
---@field normal_ etude.nn.Initializer Draws from a normal distribution.
---@field ones_ etude.nn.Initializer Fills it with ones.
---@field trunc_normal_ etude.nn.Initializer Draws from a normal distribution, within bounds.
---@field uniform_ etude.nn.Initializer Draws evenly between two bounds.
---@field xavier_normal_ etude.nn.Initializer Draws with Glorot's spread.
---@field xavier_uniform_ etude.nn.Initializer Draws with Glorot's spread.
---@field zeros_ etude.nn.Initializer Fills it with zeros.
local init = {}

---What undoes the shrinking of the spread by each activation but leaky_relu.
local GAINS = { linear = 1, conv2d = 1, sigmoid = 1, tanh = 5 / 3, relu = math.sqrt(2) }

local NORMAL = {
  mean = option.number({ default = 0, doc = "The centre." }),
  std = option.number({ default = 1, min = 0, doc = "The deviation." }),
}
local UNIFORM = {
  a = option.number({ default = 0, doc = "The least value." }),
  b = option.number({ default = 1, doc = "The greatest." }),
}
local TRUNCATED = {
  mean = NORMAL.mean,
  std = option.number({ default = 1, above = 0, doc = "The deviation before the cut." }),
  a = option.number({ default = -2, doc = "The least value, not counted in deviations." }),
  b = option.number({ default = 2, doc = "The greatest." }),
}
local XAVIER = { gain = option.number({ default = 1, min = 0, doc = "Scales the spread." }) }
local KAIMING = {
  a = option.number({ default = 0, doc = "The negative slope of leaky_relu." }),
  mode = option.choice({
    choices = { "fan_in", "fan_out" },
    default = "fan_in",
    doc = "The fan that sets the spread.",
  }),
  nonlinearity = option.choice({
    choices = { "leaky_relu", table.unpack(tables.sorted_keys(GAINS)) },
    default = "leaky_relu",
    doc = "Sets the gain.",
  }),
}

---@param name string
---@param schema etude.Schema
---@param write fun(tensor: etude.Tensor, options: table)
---@param bare? string The option that may be given without its table.
local function define(name, schema, write, bare)
  init[name] = native.keeping_caller(function(tensor, options)
    if not etude.is_tensor(tensor) then
      errors.fail("%s needs a tensor, but got %s", name, errors.describe(tensor))
    end
    if bare and type(options) == "number" then
      options = { [bare] = options }
    end
    options = option.resolve(name, schema, options)
    if options.b and options.a > options.b then
      errors.fail("%s: a must not be above b, but they are %s and %s", name, options.a, options.b)
    end
    etude.no_grad(etude.scope, write, tensor, options)
    return tensor
  end)
end

---@param weight etude.Tensor Shape (outputs, inputs, ...).
---@return { fan_in: integer, fan_out: integer }
local function fans_of(weight)
  if weight:dim() < 2 then
    errors.fail("a weight needs two axes or more to have a fan-in, but is %s", weight:describe())
  end
  local window = 1
  for axis = 3, weight:dim() do
    window = window * weight:size(axis)
  end
  return {
    fan_in = math.max(weight:size(2) * window, 1),
    fan_out = math.max(weight:size(1) * window, 1),
  }
end

---Defines NAME_normal_ and NAME_uniform_, which draw with the same spread around 0.
---@param name string
---@param schema etude.Schema
---@param std_of fun(fans: table<string, integer>, options: table): number
local function define_scaled(name, schema, std_of)
  define(name .. "_normal_", schema, function(tensor, options)
    tensor:normal_(0, std_of(fans_of(tensor), options))
  end)
  define(name .. "_uniform_", schema, function(tensor, options)
    local bound = math.sqrt(3) * std_of(fans_of(tensor), options)
    tensor:uniform_(-bound, bound)
  end)
end

define_scaled("kaiming", KAIMING, function(fans, options)
  local gain = GAINS[options.nonlinearity] or math.sqrt(2 / (1 + options.a ^ 2))
  return gain / math.sqrt(fans[options.mode])
end)

define_scaled("xavier", XAVIER, function(fans, options)
  return options.gain * math.sqrt(2 / (fans.fan_in + fans.fan_out))
end)

define("normal_", NORMAL, function(tensor, options)
  tensor:normal_(options.mean, options.std)
end)

define("uniform_", UNIFORM, function(tensor, options)
  tensor:uniform_(options.a, options.b)
end)

define("trunc_normal_", TRUNCATED, truncated_normal)

define(
  "constant_",
  { value = option.number({ required = true, doc = "It may stand in place of the table." }) },
  function(tensor, options)
    tensor:fill_(options.value)
  end,
  "value"
)

define("zeros_", {}, function(tensor)
  tensor:zero_()
end)

define("ones_", {}, function(tensor)
  tensor:fill_(1)
end)

---@param draw etude.nn.Initializer
---@return fun(layer: any)
local function for_products(draw)
  return function(layer)
    if nn.is_instance(layer, nn.Linear) or nn.is_instance(layer, nn.Conv2d) then
      draw(layer.weight)
    end
  end
end

---@param draw etude.nn.Initializer
---@return fun(layer: any)
local function for_batch_norms(draw)
  return function(layer)
    if nn.is_instance(layer, nn.BatchNorm2d) and layer.weight then
      draw(layer.weight)
      init.zeros_(layer.bias)
    end
  end
end

local FOR_LAYERS = {
  bn_ones = for_batch_norms(init.ones_),
  bn_uniform = for_batch_norms(init.uniform_),
  kaiming_normal = for_products(init.kaiming_normal_),
  kaiming_uniform = for_products(init.kaiming_uniform_),
  linear_log_constant_bias = function(layer)
    if nn.is_instance(layer, nn.Linear) and layer.bias then
      init.constant_(layer.bias, -math.log(layer.out_features))
    end
  end,
  xavier_normal = for_products(init.xavier_normal_),
  xavier_uniform = for_products(init.xavier_uniform_),
}

---Runs the named initialisers, in their order, on each layer of the kind that they are for. A wrong
---name changes nothing.
---@generic M
---@param module M
---@param names string[]
---@return M
function init.apply(module, names)
  if not nn.is_instance(module, nn.Module) then
    errors.fail("init.apply needs a module, but got %s", errors.describe(module))
  end
  option.check("init.apply", "names", option.list({ required = true }), names)
  for _, name in ipairs(names) do
    if not FOR_LAYERS[name] then
      errors.unknown("init.apply", "initializer", name, tables.sorted_keys(FOR_LAYERS))
    end
  end
  for _, name in ipairs(names) do
    nn.Module.apply(module, FOR_LAYERS[name])
  end
  return module
end

init.apply = native.keeping_caller(init.apply)

lazy.table("nn.init", init, {})
return init
