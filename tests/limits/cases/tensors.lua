local etude = require("etude")
local inputs = require("limits.support.inputs")
local suite = require("support.suite")

local nn = etude.nn

local function holding(data)
  local module = nn.Linear(1, 1)
  module.data = data
  return module
end

local function repeated(shape, dtype)
  return etude.zeros({ 1 }, dtype):expand(shape)
end

return {
  heading = "Tensors and modules",
  {
    what = "Axes of a tensor",
    limit = 8,
    says = "a tensor has at most 8 axes",
    try = function(axes)
      assert(etude.tensor(inputs.nested(axes, 1)):dim() == axes)
    end,
  },
  {
    what = "Length of the axis for `argsort`",
    limit = (1 << 32) - 1,
    says = "shorter than 2^32",
    at_limit = false,
    try = function(length)
      repeated({ length }, "uint8"):argsort(1)
    end,
  },
  {
    what = "Pixels of an image in a tensor",
    limit = (1 << 31) - 1,
    says = "at most 2^31 - 1 pixels",
    at_limit = false,
    try = function(pixels)
      etude.max_pool2d(repeated({ 1, 1, 1, pixels }, "float16"), 1)
    end,
  },
  {
    what = "A window, stride, padding or dilation",
    limit = 1 << 20,
    says = "a size from 0 to 2^20",
    try = function(stride)
      assert(etude.max_pool2d(etude.ones({ 1, 1, 2, 2 }), 1, { stride = stride }):item() == 1)
    end,
  },
  {
    what = "Heads for `alibi_slopes`",
    limit = 1 << 16,
    says = "heads from 1 to 2^16",
    try = function(heads)
      assert(#etude.alibi_slopes(heads) == heads)
    end,
  },
  {
    what = "Tensors given to an `etude.operator`",
    limit = 8,
    says = "an operator takes at most 8",
    try = function(count)
      local function first(x)
        return x + 0
      end
      local operator = etude.operator("first", { forward = first, backward = first })
      assert(operator(table.unpack(inputs.list(count, etude.ones({ 1 })))):item() == 1)
    end,
  },
  {
    what = "Values in a patch of `WhiteningConv2d`",
    limit = 192,
    says = "a patch may have 192 values",
    try = function(values)
      nn.WhiteningConv2d(values, 1)
    end,
  },
  {
    what = "Depth of modules and plain tables in a module",
    limit = 4096,
    says = "nested more than 4096 deep",
    try = function(depth)
      assert(#holding(inputs.nested(depth)):parameters() == 2)
    end,
  },
  {
    what = "Repeated visits to those tables",
    limit = 1 << 20,
    says = "a module refer to each other, past the limit of 1048576 repeated visits",
    at_limit = false,
    long = true,
    seconds = 30,
    try = function()
      holding(inputs.tangle()):parameters()
    end,
  },
  {
    what = "Depth of an option of a recorded surgery",
    limit = 16,
    says = "nested more than 16 deep",
    try = function(depth)
      local surgery = etude.surgery.define("deep", { data = etude.option.table() }, function()
        return 1
      end)
      surgery(nn.Linear(1, 1), { data = inputs.nested(depth) })
    end,
  },
  {
    what = "Replacements within replacements, in `surgery.replace`",
    limit = 32,
    says = "a new module to replace, more than 32 deep",
    try = function(depth)
      local left = depth
      local function deepen()
        left = left - 1
        return left >= 0 and nn.Sequential({ nn.ReLU() }) or nil
      end
      etude.surgery.replace(
        nn.Sequential({ nn.ReLU() }),
        { [nn.ReLU] = deepen },
        { recurse_on_replacements = true }
      )
      assert(left < 0)
    end,
  },
  {
    what = "Threads that compute",
    limit = 1024,
    says = "must be from 1 to 1024",
    at_limit = false,
    status = 2,
    words = function(threads)
      return { "env", "ETUDE_THREADS=" .. threads, suite.command, "info" }
    end,
  },
  {
    what = "a list that contains itself is no tensor",
    says = "a tensor has at most 8 axes",
    try = function()
      etude.tensor(inputs.tangle())
    end,
  },
  {
    what = "lists that share their rows cannot make a tensor larger than memory",
    says = "but the device has",
    try = function()
      local rows = 0
      for _ = 1, 6 do
        rows = inputs.list(1000, rows)
      end
      etude.tensor(rows)
    end,
  },
  {
    what = "modules may call each other 150 deep, and at 1,000 it is an error and no crash",
    try = function()
      local function call(depth)
        local module = nn.ReLU()
        for _ = 1, depth do
          module = nn.Sequential({ module })
        end
        return module(etude.ones({ 1 })):item()
      end
      assert(call(150) == 1)
      assert(select(2, pcall(call, 1000)):find("C stack overflow"))
    end,
  },
  {
    what = "a scope returns tables of any depth, and tangled ones",
    try = function()
      local deep = etude.scope(function()
        return inputs.nested(200000, etude.ones({ 1 })), inputs.tangle()
      end)
      while type(deep) == "table" do
        deep = deep[1]
      end
      assert(deep:item() == 1)
    end,
  },
}
