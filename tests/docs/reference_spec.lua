local command = require("support.command")
local suite = require("support.suite")
local utils = require("pl.utils")

package.path = suite.root .. "/scripts/lib/?.lua;" .. package.path

local function check(folder)
  return command.run({ "run", suite.root .. "/scripts/lib/reference/main.lua", "--check", folder })
end

local function read(page)
  return assert(utils.readfile(suite.root .. "/" .. page))
end

describe("the reference and the methods' options", function()
  it("are those of today's schemas and annotations", function()
    local status, _, stderr = check(suite.root)
    assert.are.equal(0, status, stderr)
  end)

  it("are found out when a default differs", function()
    local folder <close> = command.temporary_folder()
    for _, page in ipairs({ "docs/methods/label_smoothing.md", "docs/reference/nn.md" }) do
      folder:write(page, (read(page):gsub("`0%.1`", "`0.2`")))
    end
    folder:write("docs/reference/data.md", read("docs/reference/data.md"))

    local status, _, stderr = check(folder.path)
    assert.are.equal(1, status)
    assert.matches("label_smoothing.md: it is out of date", stderr, 1, true)
    assert.matches("nn.md: it is out of date", stderr, 1, true)
    assert.not_matches("reference/data.md", stderr, 1, true)
  end)

  it("cannot be made while a name has no annotation, or an option no doc", function()
    local etude = require("etude")
    local schema = etude.optim.SGD.schema
    etude.random.undescribed, schema.undescribed = function() end, etude.option.number()
    finally(function()
      etude.random.undescribed, schema.undescribed = nil, nil
    end)

    assert.are.same({
      "etude.optim.SGD: the option undescribed has no doc",
      "etude.random.undescribed has no annotation",
    }, require("reference.pages").gaps((require("reference.api")(suite.root))))
  end)
end)
