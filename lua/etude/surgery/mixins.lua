---Changes to a layer that leave it the same object, with the same names. Its class is derived from
---its plain one by each mixin in turn, in an order that does not depend on which came first.
local Module = require("etude.nn.module")
local class = require("etude.class")
local errors = require("etude.errors")
local members = require("etude.nn.members")
local modules = require("etude.surgery.modules")
local option = require("etude.option")
local tables = require("etude.tables")

local mixins = {}

---From the inside out.
local STAGES = {
  "core", -- computes in the layer's place
  "weight", -- changes the weight that the layer computes with
  "adapter", -- adds a branch beside the layer
  "input", -- changes what goes in, or the geometry
  "output", -- changes what comes out
}

local NAME = option.string({ required = true })
local TRAITS = {
  stage = option.choice({
    choices = STAGES,
    default = "output",
    doc = "Where it nests among the others.",
  }),
  keeps_function = option.boolean({
    default = false,
    doc = "Whether the layer still computes the same in evaluation, in float32.",
  }),
}

---@class etude.Mixin
---@field name string
---@field stage string
---@field keeps_function boolean
---@field init? fun(self: any, ...: any)
---@field forward? fun(self: any, inner: function, ...: any): any
local Mixin = { class_name = "mixin" }

local MIXIN = option.custom("a mixin from surgery.mixin", function(value)
  return getmetatable(value) == Mixin and value or nil
end, { required = true })

---Makes a mixin, to which you add `init`, `forward` or both.
---@param name string
---@param traits? { stage?: string, keeps_function?: boolean }
---@return any
function mixins.define(name, traits)
  name = option.check("surgery.mixin", "a name", NAME, name)
  return setmetatable(tables.merge(option.resolve(name, TRAITS, traits), { name = name }), Mixin)
end

---@param parent table A class.
---@param mixin etude.Mixin
---@return table
local function derive(parent, mixin)
  local derived = class.new(parent.class_name, parent)
  derived._mixin = mixin
  if mixin.forward then
    function derived.forward(module, ...)
      return mixin.forward(module, parent.forward, ...)
    end
  end
  function derived._summary(module)
    local summary = parent._summary(module)
    return summary == "" and mixin.name or summary .. ", " .. mixin.name
  end
  return derived
end

---@param module etude.Module
---@return etude.Mixin[] applied From the inside out.
---@return table plain The class without them.
local function take_apart(module)
  local applied, plain = {}, getmetatable(module)
  while not rawget(plain, "class_name") do -- a stand-in from `with`
    plain = plain.super
  end
  while rawget(plain, "_mixin") do
    table.insert(applied, 1, plain._mixin)
    plain = plain.super
  end
  return applied, plain
end

---@param module table
---@param applied etude.Mixin[]
---@param plain table
local function put_together(module, applied, plain)
  table.sort(applied, function(a, b)
    return a.name < b.name
  end)
  for _, stage in ipairs(STAGES) do
    for _, mixin in ipairs(applied) do
      plain = mixin.stage == stage and derive(plain, mixin) or plain
    end
  end
  setmetatable(module, plain)
end

---The mixins that a module has.
---@param module etude.Module
---@return etude.Mixin[] # From the inside out.
function mixins.of(module)
  modules.check("surgery.mixins", module)
  return (take_apart(module))
end

---Whether a module has that mixin.
---@param module etude.Module
---@param mixin etude.Mixin|string It, or its name.
---@return boolean
function mixins.has(module, mixin)
  local name = type(mixin) == "string" and mixin
    or option.check("surgery.has", "the mixin", MIXIN, mixin).name
  for _, applied in ipairs(mixins.of(module)) do
    if applied.name == name then
      return true
    end
  end
  return false
end

---Gives the module a mixin, and runs the mixin's `init` on it.
---@generic M: etude.Module
---@param module M
---@param mixin etude.Mixin
---@param ... any For `init`.
---@return M? module Nothing if it has the mixin already, which is how a policy declines.
function mixins.extend(module, mixin, ...)
  modules.check("surgery.extend", module)
  option.check("surgery.extend", "the mixin", MIXIN, mixin)
  if mixins.has(module, mixin) then
    return nil
  elseif rawget(module, "forward") then
    errors.fail("%s cannot extend a module whose forward is a field, not its class's", mixin.name)
  end
  local before = modules.inventory(module)
  if mixin.init then
    mixin.init(module, ...)
  end
  local applied, plain = take_apart(module)
  table.insert(applied, mixin)
  put_together(module, applied, plain)
  modules.fit_in(module, before)
  return module
end

---Takes a mixin away. The fields that its `init` set are the caller's to remove.
---@param module etude.Module
---@param mixin etude.Mixin
function mixins.retract(module, mixin)
  modules.check("surgery.retract", module)
  option.check("surgery.retract", "the mixin", MIXIN, mixin)
  local applied, plain = take_apart(module)
  for index = #applied, 1, -1 do
    if applied[index].name == mixin.name then
      table.remove(applied, index)
    end
  end
  put_together(module, applied, plain)
  members.note_surgery()
end

---A stand-in for the module, for a mixin to pass to `inner`, in which some fields are different.
---@generic M
---@param module M
---@param fields table
---@return M
function mixins.with(module, fields)
  -- With `super`, it counts as an instance of the module's classes.
  local link = { __index = module, __newindex = module, super = getmetatable(module) }
  return setmetatable(tables.merge(fields), link)
end

---A module of another class that has the very tensors, children, settings and mixins of this one.
---The class's `init` is not run.
---@param module etude.Module
---@param wanted any A class of module.
---@return any
function mixins.adopt(module, wanted)
  modules.check("surgery.adopt", module)
  if not class.derives_from(wanted, Module) then
    errors.fail("surgery.adopt needs a class of module, but got %s", errors.describe(wanted))
  end
  local heir = tables.merge(module)
  heir._order, heir._first_roles = tables.merge(module._order), tables.merge(module._first_roles)
  heir._hooks = nil -- they move when it takes the module's place
  put_together(heir, take_apart(module), wanted)
  return heir
end

return mixins
