---lua5.4 main.lua ROOT OUTPUT FILE...: writes the tables of embedded.h, for files under ROOT.
local root, output = arg[1], arg[2]
local paths = table.move(arg, 3, #arg, 1, {})

package.path = root .. "/lua/?.lua"
local pack = require("host.embed.pack")
local strip = require("host.embed.strip")

---lua/etude/nn/init.lua is etude.nn, lua/cli/run.lua is etude.cli.run, and models/mnist.lua is
---etude.models.mnist.
---@param path string
---@return string
local function module_name(path)
  local inner = path:gsub("^lua/etude/", ""):gsub("^lua/", ""):gsub("%.lua$", "")
  return (("etude/" .. inner):gsub("/init$", ""):gsub("/", "."))
end

---@param path string
---@return string
local function read_source(path)
  local file <close> = assert(io.open(root .. "/" .. path, "rb"))
  local source = file:read("a")
  assert(load(source, "@" .. path, "t"))
  return source
end

local texts = {}
for index, path in ipairs(paths) do
  texts[index] = strip(read_source(path))
end
local packed, symbol_pairs = pack(texts)

local lines = { '#include "host/embedded.h"', "const uint16_t etude_embedded_pairs[][2] = {" }
for _, pair in ipairs(symbol_pairs) do
  lines[#lines + 1] = ("{%d,%d},"):format(pair.left, pair.right)
end
lines[#lines + 1] = "};\nconst uint16_t etude_embedded_symbols[] = {"
for _, symbols in ipairs(packed) do
  lines[#lines + 1] = #symbols > 0 and table.concat(symbols, ",") .. "," or ""
end
lines[#lines + 1] = "};\nconst etude_embedded_module etude_embedded_modules[] = {"
local first = 0
for index, path in ipairs(paths) do
  lines[#lines + 1] = ('{"%s", "%s", %d, %d},'):format(
    module_name(path),
    path,
    first,
    #packed[index]
  )
  first = first + #packed[index]
end
lines[#lines + 1] = "{0},\n};\n"

local file = assert(io.open(output, "wb"))
assert(file:write(table.concat(lines, "\n")))
assert(file:close())
