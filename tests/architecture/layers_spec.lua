-- Each folder uses only those above it in the table of docs/architecture.md.
local command = require("support.command")
local dir = require("pl.dir")
local path = require("pl.path")
local suite = require("support.suite")
local utils = require("pl.utils")

local INCLUDE_FOLDERS =
  { "kernels", "kernels/include", "engine", "engine/include", "lua", "lua/host" }
local LUA_HEADERS =
  { ["lua.h"] = true, ["lua.hpp"] = true, ["lauxlib.h"] = true, ["lualib.h"] = true }
local C_ENDINGS = { [".c"] = true, [".h"] = true, [".cu"] = true, [".cuh"] = true }

-- The row of each folder or file that the table's first column names.
local rows = {}
do
  local page = assert(utils.readfile(suite.root .. "/docs/architecture.md"))
  local row = 0
  for names in page:match("\n| Folder |.-\n\n"):gmatch("\n| (`[^|]*)") do
    row = row + 1
    for name in names:gmatch("`(.-)`") do
      rows[name] = row
    end
  end
end

local function row_of(file)
  return rows[file] or rows[file:match("^[^/]+/[^/]+/")] or rows[file:match("^[^/]+/")]
end

local function included_file(root, file, name)
  for _, folder in ipairs({ path.dirname(file), table.unpack(INCLUDE_FOLDERS) }) do
    local candidate = path.normpath(folder .. "/" .. name)
    if path.isfile(root .. "/" .. candidate) then
      return candidate
    end
  end
end

local function required_file(module)
  local name = module:gsub("^etude%.", ""):gsub("%.", "/")
  if name:find("^models/") or name:find("^algorithms/") then
    return name .. ".lua"
  end
  return name:find("^cli/") and "lua/" .. name .. ".lua" or "lua/etude/"
end

local function check_includes(root, file, source, complain)
  for opening, name in source:gmatch('#%s*include%s*(["<])(.-)[">]') do
    local used = included_file(root, file, name)
    if LUA_HEADERS[name] and not file:find("^lua/") then
      complain("includes Lua's " .. name)
    elseif used and (row_of(used) or math.huge) > row_of(file) then
      complain("includes " .. used)
    elseif not used and opening == '"' then
      complain("includes " .. name .. ", which is in no folder above it")
    end
  end
end

local function check_requires(file, source, complain)
  local has_users_api_only = not file:find("^lua/")
  for module in source:gsub("%-%-[^\n]*", ""):gmatch('require%("(etude%.[%w_.]+)"%)') do
    local used = required_file(module)
    if row_of(used) > row_of(file) or has_users_api_only and not module:find("%.parts%.") then
      complain("requires " .. module)
    end
  end
end

local function faults_in(root)
  local faults = {}
  for _, top in ipairs({ "kernels", "engine", "lua", "models", "algorithms" }) do
    for _, found in
      ipairs(path.isdir(root .. "/" .. top) and dir.getallfiles(root .. "/" .. top) or {})
    do
      local file, source = path.relpath(found, root), assert(utils.readfile(found))
      local is_c, is_lua = C_ENDINGS[path.extension(file)], path.extension(file) == ".lua"
      local function complain(fault)
        faults[#faults + 1] = file .. " " .. fault
      end
      if (is_c or is_lua) and not row_of(file) then
        complain("is in no folder of the table")
      elseif is_c then
        check_includes(root, file, source, complain)
      elseif is_lua then
        check_requires(file, source, complain)
      end
    end
  end
  table.sort(faults)
  return faults
end

describe("the folders", function()
  it("use only those above them", function()
    assert.are.same({}, faults_in(suite.root))
  end)

  it("are all that the table names", function()
    for name in pairs(rows) do
      assert.is_truthy(path.exists(suite.root .. "/" .. name), name)
    end
  end)

  it("are found out if they use one below them", function()
    local tree <close> = command.temporary_folder()
    tree:write("engine/train/loop.h", "#include <lua.h>\n")
    tree:write("engine/ops/map.c", '#include "train/loop.h"\n#include "support/cmocka.h"\n')
    tree:write("engine/new/thing.c", "")
    tree:write("kernels/cpu/split.c", '#include "../../engine/train/loop.h"\n')
    tree:write("lua/etude/init.lua", 'require("etude.cli.run") require("etude.models.mlp")')
    tree:write("models/mlp.lua", 'require("etude.native") require("etude.models.parts.language")')
    assert.are.same({
      "engine/new/thing.c is in no folder of the table",
      "engine/ops/map.c includes engine/train/loop.h",
      "engine/ops/map.c includes support/cmocka.h, which is in no folder above it",
      "engine/train/loop.h includes Lua's lua.h",
      "kernels/cpu/split.c includes engine/train/loop.h",
      "lua/etude/init.lua requires etude.cli.run",
      "lua/etude/init.lua requires etude.models.mlp",
      "models/mlp.lua requires etude.native",
    }, faults_in(tree.path))
  end)
end)
