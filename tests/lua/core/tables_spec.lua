local command = require("support.command")
local etude = require("etude")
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

describe("tables that double at each level", function()
  local folder = command.folder_for_each_test()

  -- They unfold to 2^(levels + 1) - 1 tables.
  local function doubling(levels)
    local value = {}
    for _ = 1, levels do
      value = { value, value }
    end
    return value
  end

  it("pass up to the limit of 2^23, and no further", function()
    tables.check_unfolded_size({ doubling(22) }, "it")
    for _, value in ipairs({ { doubling(22), {} }, doubling(2000) }) do
      assert.error_matches(function()
        tables.check_unfolded_size(value, "it")
      end, "it has more than the limit of 8388608 tables")
    end
  end)

  local writers = {}

  writers["a table for other ranks"] = require("etude.dist.packing").pack
  writers["the run's state"] = require("etude.checkpoints.tree").copy

  writers["a value for JSON"] = function(value)
    etude.data.MDSWriter({ out = folder.path, columns = { cell = "json" } }):write({ cell = value })
  end

  writers["an option of spec_doubling"] = function(value)
    local apply = etude.surgery.define("spec_doubling", { plan = etude.option.any() }, error)
    apply(etude.nn.ReLU(), { plan = value })
  end

  writers["the model's description"] = function(value)
    local preprocessing = { kind = "own", steps = value }
    local options = { example = etude.ones({ 1, 2 }), preprocessing = preprocessing }
    etude.save_model(folder.path .. "/model", etude.nn.ReLU(), options)
  end

  for subject, write in pairs(writers) do
    it("are refused as " .. subject, function()
      assert.error_matches(function()
        write(doubling(60))
      end, subject .. " has more than the limit")
    end)
  end
end)
