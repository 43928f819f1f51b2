-- Values that a function may not expect.
local dice = require("fuzz.calls.dice")
local etude = require("etude")

local values = {}

-- What a hostile table does when it is touched. A round may set it.
function values.on_touch() end

-- A size is either small or beyond any machine: those between are honest work, and slow.
local HUGE = 1 << 44
local INTEGERS =
  { 0, 0, 1, 1, 2, 3, 7, -1, -2, HUGE, HUGE + 1, -HUGE, math.maxinteger, math.mininteger }
local REALS = { 0.0, 0.5, 0.999, 1.0, -0.5, 2.5, 1e-300, 1e300, -1e300, 0 / 0, 1 / 0, -1 / 0 }
-- stylua: ignore
local STRINGS = {
  "", " ", "a", "a/b", "1", "-1", "nan", "%", "%s%d", "[", "*", "{", "{run_name}", "{nothing}",
  "a\0b", "\xFF\xFE", "né中", "\n", ("long"):rep(100), "auto", "input", "target", "weight", "int64",
  "bool", "float16", "0ba", "1ba", "-1ep", "2ep", "0.5dur", "9e99sp", "3tok", "1iter", "1sec",
}
-- stylua: ignore
local SHAPES = {
  {}, { 0 }, { 1 }, { 4 }, { 4, 3 }, { 4, 0 }, { 0, 3 }, { 1, 8, 8 }, { 3, 1, 1 }, { 4, 1, 8, 8 },
  { 4, 1, 0, 8 }, { 1, 1, 1, 1 }, { 1, 2, 1, 1, 2, 1, 1, 2 },
}
local HUGE_SHAPES = { { HUGE }, { HUGE, 0 }, { 0, HUGE }, { 4, HUGE }, { 1, 0, HUGE, 2 } }
local TYPES =
  { "float32", "float32", "float64", "bfloat16", "float16", "int64", "int32", "uint8", "bool" }
local FILLS = { 0, 1, 1, 100, -1, 0 / 0 }

function values.huge()
  return dice.pick({ HUGE, HUGE + 1, math.maxinteger })
end

function values.number()
  return dice.pick(dice.one_in(2) and INTEGERS or REALS)
end

function values.string()
  return dice.pick(STRINGS)
end

local function live_tensor(shape, dtype)
  local x = etude.full({}, dice.pick(FILLS), "float32"):to(dtype or dice.pick(TYPES))
  if dice.one_in(12) then
    local is_made, huge = pcall(x.expand, x, dice.pick(HUGE_SHAPES))
    return is_made and huge or x
  end
  x = x:expand(shape or dice.pick(SHAPES))
  x = dice.one_in(4) and x or x:clone()
  return x:requires_grad(x:is_floating_point() and dice.one_in(2))
end

function values.tensor(shape, dtype)
  local _ <close> = dice.one_in(16) and etude.scope() or nil
  local x = live_tensor(shape, dtype)
  local _ <close> = dice.one_in(16) and x or nil
  return x
end

-- The same but for its type, or for one axis.
function values.tensor_like(x)
  local shape = x:shape()
  if dice.one_in(2) then
    return values.tensor(shape)
  end
  local axis = dice.roll(math.min(#shape + 1, 8))
  shape[axis] = dice.pick({ 0, 1, (shape[axis] or 1) + 1 })
  if dice.one_in(4) then
    table.remove(shape, axis)
  end
  return values.tensor(shape, x:dtype())
end

local function nested(depth)
  local outer = {}
  for _ = 1, depth do
    outer = { outer }
  end
  return outer
end

local function cyclic()
  local loop = {}
  loop[dice.pick({ 1, "input", "self" })] = loop
  return loop
end

local function odd_function()
  local result = table.pack(values.any())
  return dice.one_in(4) and error or function()
    values.on_touch()
    return result[1]
  end
end

-- It has no item at any position, since a list without end is no misuse but a long job.
local function hostile()
  local length, answer = dice.pick({ -1, 2, HUGE, 0.5, "a" }), dice.one_in(3) and values.any()
  return setmetatable({}, {
    __index = function(_, key)
      values.on_touch()
      return type(key) == "string" and answer or nil
    end,
    __len = function()
      values.on_touch()
      return length
    end,
    __newindex = dice.one_in(2) and error or nil,
    __call = dice.one_in(2) and odd_function() or nil,
    __tostring = dice.one_in(4) and error or nil,
    __metatable = dice.one_in(4) and "locked" or nil,
  })
end

local function list_of(make)
  local list = {}
  for index = 1, dice.roll(4) - 1 do
    list[index] = make()
  end
  return list
end

-- stylua: ignore
local KINDS = {
  values.number, values.number, values.number, values.string, values.string, values.tensor,
  values.tensor, cyclic, odd_function, hostile,
  function() return nil end,
  function() return dice.one_in(2) end,
  function() return list_of(values.number) end,
  function() return list_of(dice.pick({ values.string, values.tensor })) end,
  function() return nested(dice.pick({ 0, 1, 9, 300 })) end,
  function() return { [dice.pick({ 2, 0.5, true, "input", "" })] = values.any() } end,
  function() return dice.pick({ io.stdin, etude.data.null, coroutine.create(print) }) end,
}

function values.any()
  return dice.pick(KINDS)()
end

return values
