local command = require("support.command")
local dir = require("pl.dir")
local suite = require("support.suite")
local support = require("packaging.support")
local utils = require("pl.utils")

local function sorted(names)
  table.sort(names)
  return names
end

local function defined_in(file, which)
  local output = command.output_of({ "nm", which, "--defined-only", support.build .. "/" .. file })
  local names = {}
  for name in output:gmatch("%x+ %a (%S+)\n") do
    names[#names + 1] = name
  end
  return sorted(names)
end

local function is_ours(name)
  return name:find("^etude_") ~= nil or name == "luaopen_etude"
end

-- What a release has exported stays in this file for good.
local promised = sorted(utils.readlines(suite.root .. "/tests/packaging/exported_symbols.txt"))

describe("the shared library", function()
  it("exports what exported_symbols.txt lists, all under our prefix", function()
    assert.are.same(promised, defined_in("libetude.so", "--dynamic"))
    for _, name in ipairs(promised) do
      assert.is_true(is_ours(name), name)
    end
  end)

  it("exports what the public headers declare", function()
    local headers, declared = dir.getallfiles(suite.root .. "/engine/include", "*.h"), {}
    headers[#headers + 1] = suite.root .. "/lua/host/etude_lua.h"
    for _, header in ipairs(headers) do
      for name in utils.readfile(header):gmatch("\nETUDE_API [^(]-([%w_]+)%(") do
        declared[#declared + 1] = name
      end
    end
    assert.are.same(promised, sorted(declared))
  end)

  it("has a versioned soname", function()
    local dynamic = command.output_of({ "objdump", "-p", support.build .. "/libetude.so" })
    assert.are.equal("libetude.so.0", dynamic:match("SONAME +(%S+)"))
  end)
end)

describe("the Lua module", function()
  it("exports its entry point alone, and is linked to no Lua", function()
    assert.are.same({ "luaopen_etude" }, defined_in("module/etude.so", "--dynamic"))
    local dynamic = command.output_of({ "objdump", "-p", support.build .. "/module/etude.so" })
    assert.matches("NEEDED +libjansson", dynamic)
    assert.not_matches("NEEDED +liblua", dynamic)
  end)
end)

describe("the static library", function()
  support.it("holds the whole API, and no global name that could clash with a host's", function()
    local defined = {}
    for _, name in ipairs(defined_in("libetude.a", "--extern-only")) do
      assert.is_true(is_ours(name), name)
      defined[name] = true
    end
    for _, name in ipairs(promised) do
      assert.is_true(defined[name], name)
    end
  end)
end)
