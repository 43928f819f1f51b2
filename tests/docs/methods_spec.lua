local command = require("support.command")
local native = require("etude.native")
local suite = require("support.suite")
local utils = require("pl.utils")

local PAGES = suite.root .. "/docs/methods"

local function check_options(folder)
  return command.run({ "run", suite.root .. "/scripts/lib/method_options.lua", "--check", folder })
end

describe("the methods' pages", function()
  it("have the options that the schemas have", function()
    local status, _, stderr = check_options(PAGES)
    assert.are.equal(0, status, stderr)
  end)

  it("are found out when a default differs", function()
    local folder <close> = command.temporary_folder()
    local page = assert(utils.readfile(PAGES .. "/label_smoothing.md"))
    folder:write("label_smoothing.md", (page:gsub("`0%.1`", "`0.2`")))
    local status, _, stderr = check_options(folder.path)
    assert.are.equal(1, status)
    assert.matches("label_smoothing.md: [^\n]*out of date", stderr)
  end)

  for _, file in ipairs(native.list_modules("etude.algorithms.")) do
    it("tell of " .. file .. " in full", function()
      local class = require("etude.algorithms." .. file)
      local page = assert(utils.readfile(("%s/%s.md"):format(PAGES, file)))
      assert.matches("^# " .. class.class_name .. "\n", page)
      assert.matches("\n## When it helps\n", page)
      assert.matches("\n## Measured\n", page)
      for name in pairs(class.functional or {}) do
        assert.matches(name, page, 1, true)
      end
      local index = assert(utils.readfile(suite.root .. "/docs/algorithms.md"))
      assert.matches(("(methods/%s.md)"):format(file), index, 1, true)
    end)
  end
end)
