---The public names, one to a line, as tests/lua/released/names.txt keeps them.
local native = require("etude.native")
local options = require("reference.options")
local probe = require("reference.probe")
local tables = require("etude.tables")

local names = {}

---@alias etude.reference.Lines table<string, true>

---@param lines etude.reference.Lines
---@param line string
---@param declared { default?: any, required?: boolean, choices?: string[] }
local function add_option(lines, line, declared)
  local default = declared.default ~= nil and " = " .. options.spell(declared.default)
  lines[line .. (default or declared.required and " (required)" or "")] = true
  for _, choice in ipairs(declared.choices or {}) do
    lines[("%s takes %q"):format(line, choice)] = true
  end
end

---@param lines etude.reference.Lines
---@param entries etude.reference.Entry[]
local function add_entries(lines, entries)
  for _, entry in ipairs(entries) do
    lines[entry.name] = entry.name:find("[.:]") and true or nil
    for name, declared in pairs(entry.options) do
      add_option(lines, ("%s option %s"):format(entry.name, name), declared)
    end
    add_entries(lines, entry.members or {})
  end
end

---@param lines etude.reference.Lines
---@param line string
---@param parser table One of argparse.
local function add_command(lines, line, parser)
  lines[line] = true
  for position, argument in ipairs(parser._arguments) do
    local declared = { default = argument._default, choices = argument._choices }
    add_option(lines, ("%s argument %d"):format(line, position), declared)
  end
  for _, flag in ipairs(parser._options) do
    for _, alias in ipairs(flag._hidden and {} or flag._aliases) do
      add_option(lines, line .. " " .. alias, { default = flag._default, choices = flag._choices })
    end
  end
  for _, command in ipairs(parser._commands) do
    add_command(lines, line .. " " .. command._name, command)
  end
end

---@param entries etude.reference.Entry[]
---@return etude.reference.Lines
function names.present(entries)
  local lines = {}
  add_entries(lines, entries)
  for _, event in ipairs(native.event_names()) do
    lines["event " .. event] = true
  end
  local new_parser = probe.upvalue(require("etude.cli.main"), "new_parser")
  add_command(lines, "command etude", new_parser({}))
  return lines
end

---@param text string
---@return etude.reference.Lines
function names.parse(text)
  local lines = {}
  for line in text:gmatch("[^\r\n]+") do
    lines[line] = true
  end
  return lines
end

---@param lines etude.reference.Lines
---@return string
function names.format(lines)
  return table.concat(tables.sorted_keys(lines), "\n") .. "\n"
end

---@param lines etude.reference.Lines
---@param others etude.reference.Lines
---@return string[] # Those that the others lack, sorted.
function names.not_among(lines, others)
  local lacking = {}
  for _, line in ipairs(tables.sorted_keys(lines)) do
    lacking[#lacking + 1] = not others[line] and line or nil
  end
  return lacking
end

return names
