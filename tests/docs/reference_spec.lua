local command = require("support.command")
local dir = require("pl.dir")
local path = require("pl.path")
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

  it("have each heading that a link into them names", function()
    local anchor, headings, links = require("reference.markdown").anchor, {}, 0
    for _, page in ipairs(dir.getfiles(suite.root .. "/docs/reference", "*.md")) do
      for heading in utils.readfile(page):gmatch("\n#+ ([^\n]*)") do
        headings[page .. "#" .. anchor(heading)] = true
      end
    end
    for _, page in ipairs(dir.getallfiles(suite.root .. "/docs", "*.md")) do
      for file, fragment in utils.readfile(page):gmatch("%]%(([%w_./-]*)(#[^)]*)%)") do
        local target = file == "" and page or path.normpath(path.join(path.dirname(page), file))
        if target:find(suite.root .. "/docs/reference/", 1, true) then
          assert(headings[target .. fragment], ("%s links to %s%s"):format(page, file, fragment))
          links = links + 1
        end
      end
    end
    assert.is_true(links > 0)
  end)
end)
