---Takes from a state of Etude's own what a recipe could end its host with, and if the host has asked
---for that, all else that reaches outside. lua/bindings/native.c does the same for the engine.
local errors = require("etude.errors")

local OUR_CHUNKS = "=[etude] "

---@param name string
---@return function
local function refusal(name)
  return function()
    errors.fail("a restricted recipe cannot use %s", name)
  end
end

---@param name string
---@param kept table
local function replace_library(name, kept)
  local library = setmetatable(kept, {
    __index = function(_, key)
      return refusal(("%s.%s"):format(name, key))()
    end,
  })
  _G[name], package.loaded[name] = library, library
end

---Lua runs no hook in a finalizer, so one could loop past any limit.
local function refuse_finalizers()
  local set, describe = setmetatable, debug.getinfo
  _G.setmetatable = function(object, metatable)
    local finalizer = type(metatable) == "table" and rawget(metatable, "__gc") or nil
    local source = type(finalizer) == "function" and describe(finalizer, "S").source or ""
    if
      type(metatable) == "table"
      and rawget(metatable, "__gc") ~= nil
      and source:sub(1, #OUR_CHUNKS) ~= OUR_CHUNKS
    then
      refusal("__gc")()
    end
    return set(object, metatable)
  end
end

local function restrict()
  refuse_finalizers()
  local load_any = load
  _G.load = function(chunk, _, _, ...)
    return load_any(chunk, "=(load)", "t", ...)
  end
  _G.dofile, _G.loadfile = refusal("dofile"), refusal("loadfile")

  replace_library("debug", {})
  replace_library("io", { type = io.type })
  replace_library("os", {
    clock = os.clock,
    date = os.date,
    difftime = os.difftime,
    time = os.time,
    getenv = function() end,
  })
  -- Those that stay find what is preloaded, and Etude's own modules.
  rawset(package, "searchers", { package.searchers[1], package.searchers[2] })
  rawset(package, "loadlib", refusal("package.loadlib"))
  rawset(package, "searchpath", refusal("package.searchpath"))
end

---@param is_restricted boolean
return function(is_restricted)
  rawset(os, "exit", function()
    errors.fail("a recipe cannot end its host; call state:stop_training(), or raise an error")
  end)
  rawset(os, "setlocale", function(locale)
    return locale == nil and "C" or nil
  end)
  if is_restricted then
    restrict()
  end
end
