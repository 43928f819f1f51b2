-- Reads the manual: its pages, their code blocks, and the examples in those.
local dir = require("pl.dir")
local path = require("pl.path")
local suite = require("support.suite")
local utils = require("pl.utils")

local manual = {}

-- By their paths from the root.
function manual.pages()
  local pages = { "README.md" }
  for _, file in ipairs(dir.getallfiles(suite.root .. "/docs", "*.md")) do
    table.insert(pages, path.relpath(file, suite.root))
  end
  table.sort(pages)
  return pages
end

function manual.read(page)
  return (assert(utils.readfile(suite.root .. "/" .. page)))
end

-- Returns the code blocks, and the text outside them.
function manual.split(markdown)
  local blocks, prose, open, number = {}, {}, nil, 0
  for line in (markdown .. "\n"):gmatch("(.-)\r?\n") do
    number = number + 1
    local fence, label = line:match("^%s*(```+)%s*([^`]-)%s*$")
    if fence and not open then
      open = { fence = fence, label = label, line = number, source = "" }
    elseif fence and label == "" and #fence >= #open.fence then
      table.insert(blocks, open)
      open = nil
    elseif open then
      open.source = open.source .. line .. "\n"
    else
      table.insert(prose, line)
    end
  end
  assert(not open, "a code block is never closed")
  return blocks, table.concat(prose, "\n")
end

-- `prompt` is the pattern of what stands before a command.
local function add_commands(examples, block, prompt)
  local number, unfinished = block.line, nil
  for line in block.source:gmatch(" *([^\n]*)\n") do
    number = number + 1
    local words = line:gsub("%s+# .*", ""):match("^" .. prompt .. "([^#].*)")
    if unfinished then
      unfinished.source = unfinished.source .. "\n" .. line
    elseif words then
      table.insert(examples, { kind = "command", line = number, source = words })
    end
    unfinished = (unfinished or words) and line:find("\\$") and examples[#examples] or nil
  end
end

-- Each command of a shell is an example, and so is each other block of code. Its `kind` is
-- "command" or the block's label. Blocks of `json`, and `text` without a `$ `, are only data.
function manual.examples(markdown)
  local examples = {}
  for _, block in ipairs((manual.split(markdown))) do
    if block.label == "sh" and not block.source:find("^#!") then
      add_commands(examples, block, "")
    elseif block.label == "text" then
      add_commands(examples, block, "%$ ")
    elseif block.label ~= "json" then
      table.insert(examples, { kind = block.label, line = block.line, source = block.source })
    end
  end
  return examples
end

return manual
