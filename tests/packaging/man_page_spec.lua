local command = require("support.command")
local suite = require("support.suite")
local support = require("packaging.support")
local utils = require("pl.utils")

local PAGE = suite.root .. "/scripts/packaging/etude.1"

local function check(page)
  return command.run({ "run", suite.root .. "/scripts/packaging/man_page.lua", "--check", page })
end

describe("the man page", function()
  it("says what the command's help says", function()
    local status, _, stderr = check(PAGE)
    assert.are.equal(0, status, stderr)
  end)

  it("is found out when an option differs", function()
    local folder <close> = command.temporary_folder()
    local page = assert(utils.readfile(PAGE)):gsub("dry\\%-run", "wet\\-run")
    local status, _, stderr = check(folder:write("etude.1", page))
    assert.are.equal(1, status)
    assert.matches("out of date", stderr)
  end)

  it("is typeset without a warning", function()
    local text = support.shell("groff -man -ww -Tascii -P-cbou " .. command.quote(PAGE) .. " 2>&1")
    assert.not_matches("warning:", text)
    assert.matches("\n +%-o FILE, %-%-output FILE\n +The page, or %- for standard output", text)
  end)
end)
