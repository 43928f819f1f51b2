local manual = require("docs.support.manual")
local path = require("pl.path")
local suite = require("support.suite")

package.path = suite.root .. "/scripts/lib/?.lua;" .. package.path
local anchor = require("reference.markdown").anchor

-- A heading that repeats gets a number, as on GitHub.
local function anchors_of(markdown)
  local _, prose = manual.split(markdown)
  local anchors, repeats = {}, {}
  for heading in ("\n" .. prose):gmatch("\n#+ ([^\n]*)") do
    local name = anchor(heading)
    repeats[name] = (repeats[name] or -1) + 1
    anchors[repeats[name] == 0 and name or name .. "-" .. repeats[name]] = true
  end
  return anchors
end

-- Those that stay in the project, each with its `file` from the root, and its `anchor` or "".
local function links_of(page, markdown)
  local _, prose = manual.split(markdown)
  local links = {}
  for target in prose:gsub("`.-`", ""):gmatch("%]%(([^)]*)%)") do
    if not target:find("^%a+:") then
      local file, name = target:match("^([^#]*)#?(.*)$")
      file = file == "" and page or path.normpath(path.join(path.dirname(page), file))
      table.insert(links, { target = target, file = file, anchor = name })
    end
  end
  return links
end

local known_anchors = {}

local function resolves(link)
  if link.file:find("^%.%./") or not path.exists(suite.root .. "/" .. link.file) then
    return false
  elseif link.anchor == "" then
    return true
  end
  known_anchors[link.file] = known_anchors[link.file] or anchors_of(manual.read(link.file))
  return known_anchors[link.file][link.anchor]
end

local function broken_links(page, markdown)
  local broken = {}
  for _, link in ipairs(links_of(page, markdown)) do
    broken[#broken + 1] = not resolves(link) and link.target or nil
  end
  return broken
end

describe("the manual's links", function()
  it("each lead to a file, and to a heading if they name one", function()
    local broken = {}
    for _, page in ipairs(manual.pages()) do
      local targets = broken_links(page, manual.read(page))
      broken[page] = targets[1] and targets
    end
    assert.are.same({}, broken)
  end)

  it("are found out if they do not, apart from those in code or to other sites", function()
    local page = "[a](trainer.md#events) [b](trainer.md#event) ![c](none.svg) [d](../LICENSE)\n"
      .. "`x[1](y)` [e](https://example.org/none) [f](#nowhere)\n```lua\nx[1](y)\n```"
    local expected = { "trainer.md#event", "none.svg", "#nowhere" }
    assert.are.same(expected, broken_links("docs/data.md", page))
  end)

  it("lead from the README to every page", function()
    local reached, unreached = {}, {}
    local function visit(page)
      if not reached[page] and page:find("%.md$") and path.isfile(suite.root .. "/" .. page) then
        reached[page] = true
        for _, link in ipairs(links_of(page, manual.read(page))) do
          visit(link.file)
        end
      end
    end
    visit("README.md")
    for _, page in ipairs(manual.pages()) do
      unreached[#unreached + 1] = not reached[page] and page or nil
    end
    assert.are.same({}, unreached)
  end)
end)
