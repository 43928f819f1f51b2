---etude run man_page.lua [--check] PAGE: writes the section COMMANDS of the man page from the
---command's own help. With --check it only fails if the page is out of date.

---@class etude.packaging.Entry
---@field term string
---@field text string

local TERM_COLUMNS = 25
local IN_EVERY_COMMAND = { ["-h, --help"] = true, ["--version"] = true }

---@param name string Of a command, or empty.
---@return string
local function help_of(name)
  local program = arg[-1]:gsub("'", [['\'']])
  local output <close> = assert(io.popen(("'%s' %s --help"):format(program, name)))
  return output:read("a")
end

---A term may take several lines, each but the last ended by a comma, and so may its text.
---@param help string
---@param heading string
---@return etude.packaging.Entry[]
local function entries_under(help, heading)
  local entries = {}
  for line in ((help .. "\n"):match("\n" .. heading .. ":\n(.-\n)\n") or ""):gmatch("[^\n]+") do
    local term, text = line, ""
    if line:find("^  %S", TERM_COLUMNS - 1) then
      term, text = line:sub(1, TERM_COLUMNS), line:sub(TERM_COLUMNS + 1)
    end
    term = term:match("^%s*(.-)%s*$")

    local last = entries[#entries]
    if term == "" or last and last.term:find(",$") then
      last.term = (last.term .. " " .. term):match("^(.-) ?$")
      last.text = (last.text .. " " .. text):match("^ ?(.-) ?$")
    else
      entries[#entries + 1] = { term = term, text = text }
    end
  end
  return entries
end

---@param text string
---@return string
local function escaped(text)
  return (
    text:gsub("\\", "\\e"):gsub("%-", "\\-"):gsub("`(.-)`", "\\fB%1\\fR"):gsub("^[.']", "\\&%0")
  )
end

---@param command etude.packaging.Entry
---@return string
local function subsection(command)
  local help = help_of(command.term)
  local usage = help:match("^Usage: (.-)\n\n"):gsub("%s+", " "):gsub(" %[%-h%] %[%-%-version%]", "")
  local lines = { ".SS " .. command.term, escaped(usage), ".PP", escaped(command.text) }
  for _, heading in ipairs({ "Arguments", "Options" }) do
    for _, entry in ipairs(entries_under(help, heading)) do
      if not IN_EVERY_COMMAND[entry.term] then
        lines[#lines + 1] = (".TP\n\\fB%s\\fR\n%s"):format(escaped(entry.term), escaped(entry.text))
      end
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

local only_check, path = arg[1] == "--check", arg[#arg]
local source <close> = assert(io.open(path, "rb"))
local page = source:read("a")
local before, after = page:match("^(.-\n%.SH COMMANDS\n).-(%.SH .*)$")

local parts = { (assert(before, path .. " has no section COMMANDS")) }
for _, command in ipairs(entries_under(help_of(""), "Commands")) do
  parts[#parts + 1] = subsection(command)
end
local fresh = table.concat(parts) .. after

if fresh ~= page then
  if only_check then
    error(("%s is out of date; run: etude run %s %s"):format(path, arg[0], path), 0)
  end
  local destination <close> = assert(io.open(path, "wb"))
  assert(destination:write(fresh))
end
