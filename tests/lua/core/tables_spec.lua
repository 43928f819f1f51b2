local command = require("support.command")
local tables = require("etude.tables")

local function set_of(keys)
  local set = {}
  for _, key in ipairs(keys) do
    set[key] = true
  end
  return set
end

describe("sorted_keys", function()
  it("orders names by all of their bytes, after any numbers", function()
    local names = { "", "B", "_", "a", "a\0", "a\0b", "a\0c", "a\0d", "ab", "\xC3\xA4" }
    assert.are.same(names, tables.sorted_keys(set_of(names)))
    local mixed = { 2, 10, "1", "a" }
    assert.are.same(mixed, tables.sorted_keys(set_of(mixed)))
  end)

  it("keeps a model's parameters in their order under another locale", function()
    local folder <close> = command.temporary_folder()
    local words = { "localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder.path .. "/de" }
    if command.execute(words) ~= 0 then
      return pending("needs the package locales")
    end
    local source = [[
      assert(os.setlocale("de") and "a" < "B")
      local nn = require("etude").nn
      local model = nn.Identity()
      model.heads = { a = nn.RMSNorm(1), B = nn.RMSNorm(1) }
      for name in model:named_parameters() do
        io.write(name, " ")
      end
    ]]
    local _, stdout, stderr = command.run_source(source, { env = { LOCPATH = folder.path } })
    assert.are.equal("heads.B.weight heads.a.weight ", stdout, stderr)
  end)
end)
