local native = require("etude.native")
local suite = require("support.suite")
local utils = require("pl.utils")

local PAGES = suite.root .. "/docs/methods"

describe("the methods' pages", function()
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
