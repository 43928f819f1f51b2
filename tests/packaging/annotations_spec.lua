local command = require("support.command")
local etude = require("etude")
local json = require("dkjson")
local native = require("etude.native")
local suite = require("support.suite")
local support = require("packaging.support")
local utils = require("pl.utils")

local MISSPELT = [[
local etude = require("etude")
print(etude.Trainr, etude.nn.Linaer, etude.algorithms.CutMux, etude.models.resnut)
print(etude.optim.Adan, etude.schedulers.Cosine)
print(etude.randn({ 2 }):matmul(etude.ones({ 2 })):sofmax())
]]

describe("the annotations for editors", function()
  it("name every method, callback, logger, metric and model", function()
    local meta = assert(utils.readfile(suite.root .. "/lua/meta/folders.lua"))
    for _, folder in ipairs({ "algorithms", "callbacks", "loggers", "metrics", "models" }) do
      local named = {}
      local member = "\n" .. folder .. '%.([%w_]+) =%s+require%("etude%.%a+%.(.-)"'
      for name, file in meta:gmatch(member) do
        assert.are.equal(require(("etude.%s.%s"):format(folder, file)), etude[folder][name])
        named[#named + 1] = file
      end
      assert.are.same(native.list_modules("etude." .. folder .. "."), named)
    end
  end)

  support.it_long("let lua-language-server tell a right name from a wrong one", function()
    local folder <close> = command.temporary_folder()
    local library = support.install(folder) .. "/share/etude/annotations"
    folder:write("mine/.luarc.json", json.encode({ ["workspace.library"] = { library } }))
    folder:write("mine/right.lua", utils.readfile(suite.root .. "/scripts/recipes/quickstart.lua"))
    folder:write("mine/wrong.lua", MISSPELT)

    local _, report = command.execute(
      { "lua-language-server", "--check=mine", "--logpath=log", "--metapath=meta" },
      { cwd = folder.path }
    )
    local unknown = {}
    for name in report:gmatch("Undefined field `(%w+)`") do
      unknown[#unknown + 1] = name
    end
    table.sort(unknown)
    local expected = { "Adan", "Cosine", "CutMux", "Linaer", "Trainr", "resnut", "sofmax" }
    assert.are.same(expected, unknown, report)
    assert.not_matches("right%.lua", report)
  end)
end)
