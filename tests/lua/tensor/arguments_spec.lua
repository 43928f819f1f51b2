local etude = require("etude")
local native = require("etude.native")
local suite = require("support.suite")
local tablex = require("pl.tablex")

local CALLS_EACH = suite.long and 20000 or 600
local MOST_ELEMENTS = 10000

-- These would change the engine for the calls after them.
local LEFT_OUT =
  tablex.makeset({ "autocast", "configure", "enable_grad", "no_grad", "scope", "with_random_key" })

local INTEGERS = { 0, 1, 1, 2, 2, 3, -1, -2, 8, 9, 1 << 50, math.maxinteger, math.mininteger }
local ODDITIES =
  { 0.5, 0 / 0, math.huge, -1e300, true, false, "", "int32", "float16", print, io.stdout }
local TYPES = { "float32", "float32", "float32", "float64", "bfloat16", "int64", "uint8", "bool" }
local SHAPES = {
  {},
  { 0 },
  { 1 },
  { 2 },
  { 2, 2 },
  { 2, 0 },
  { 3, 2 },
  { 2, 2, 3, 3 },
  { 2, 2, 1, 1 },
  { 0, 2, 3, 3 },
  { 1, 1, 1, 2, 1, 1, 1, 2 },
}
local OPTIONS = {
  "keepdim",
  "correction",
  "stride",
  "padding",
  "dilation",
  "groups",
  "weight",
  "bias",
  "training",
  "running_mean",
  "running_var",
  "ignore_index",
  "negative_slope",
  "stream",
}

local function pick(list)
  return list[math.random(#list)]
end

local function any_tensor()
  local shape, dtype = pick(SHAPES), pick(TYPES)
  local x = math.random(5) == 1 and etude.ones({}, dtype):expand(shape) or etude.ones(shape, dtype)
  return x:requires_grad(x:is_floating_point() and math.random(2) == 1)
end

local function any_value(depth)
  local kind = math.random(depth > 1 and 7 or 10)
  if kind <= 3 then
    return any_tensor()
  elseif kind <= 6 then
    return pick(INTEGERS)
  elseif kind == 7 then
    return ODDITIES[math.random(#ODDITIES + 2)]
  elseif kind == 8 then
    return { [pick(OPTIONS)] = any_value(depth + 1) }
  end
  local list, like = {}, kind == 9 and any_tensor()
  for index = 1, math.random(0, 3) do
    list[index] = like and like:clone() or pick(INTEGERS)
  end
  return list
end

-- Runs what the call recorded, and its gradient.
local function call_and_use(operator, ...)
  local y = operator(...)
  if etude.is_tensor(y) and y:numel() <= MOST_ELEMENTS then
    if y:needs_grad() then
      y:sum():backward()
    end
    return tostring(y)
  end
end

local function throw_at(operator)
  local _ <close> = etude.scope()
  local arguments, count = {}, math.random(0, 4)
  for index = 1, count do
    arguments[index] = index == 1 and math.random(3) > 1 and any_tensor() or any_value(1)
  end
  return pcall(call_and_use, operator, table.unpack(arguments, 1, count))
end

describe("wrong arguments", function()
  it("give any function a result or an error at the user's line", function()
    local operators = tablex.union(native.functions, native.methods)
    for _, name in ipairs({ "__index", "__newindex", "__len" }) do
      operators[name] = getmetatable(etude.ones({}))[name]
    end
    local names = tablex.keys(operators)
    table.sort(names)

    etude.seed(1)
    for _, name in ipairs(names) do
      for _ = 1, LEFT_OUT[name] and 0 or CALLS_EACH do
        local ok, failure = throw_at(operators[name])
        if not ok and not failure:find("arguments_spec.lua:%d+: ") then
          error(name .. ": " .. failure)
        end
      end
      pcall(etude.synchronize)
    end
    assert.are.equal(3, etude.ones({ 3 }):sum():item())
  end)

  it("are named in the message", function()
    local x, full = etude.ones({ 2, 3 }), etude.ones({ 1, 1, 1, 1, 1, 1, 1, 1 }, "int64")
    for pattern, call in pairs({
      ["%[2, 3%] and float32%[2%] cannot be broadcast"] = { etude.add, x, etude.ones({ 2 }) },
      ["float32%[2, 3%] cannot multiply float32%[2, 3%]"] = { etude.matmul, x, x },
      ["has no axis 0; axes count from 1"] = { etude.sum, x, 0 },
      ["did you mean 'keepdim'"] = { etude.sum, x, 1, { keepdims = true } },
      ["has 6 elements, so it cannot become float32%[4%]"] = { etude.reshape, x, 4 },
      ["the rows are ragged"] = { etude.tensor, { { 1, 2 }, { 3 } } },
      ["uint8 cannot hold 256"] = { etude.tensor, { 256 }, "uint8" },
      ["uint8 cannot hold every number from 0 to 256"] = { etude.randint, 0, 257, { 1 }, "uint8" },
      ["at most 8 axes"] = { etude.stack, { full }, 9 },
      ["gives 15 axes"] = { getmetatable(full).__index, full, full },
      ["is no index; use etude.where"] = { etude.index_select, x, 1, x:gt(0) },
      ["can get no more"] = { etude.one_hot, full, 2 },
      ["needs 4096 GiB, but the device has"] = { etude.zeros, { 1 << 20, 1 << 20 } },
      ["over 10000 EiB"] = { etude.zeros, { math.maxinteger, math.maxinteger } },
    }) do
      local _, failure = pcall(table.unpack(call))
      assert.matches("arguments_spec.lua:%d+: .*" .. pattern, failure)
    end
  end)

  it("takes a whole float as a count, since Lua's division gives one", function()
    assert.are.equal(3, #etude.ones({ 6 }):split(4 / 2))
    assert.are.same({ { 0, 1 } }, etude.tensor({ 1 }):dense_target(4 / 2):totable())
  end)
end)
