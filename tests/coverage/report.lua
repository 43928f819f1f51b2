-- Usage: lua5.4 tests/coverage/report.lua BUILD_FOLDER
--
-- Prints the share of lines that ran, by folder, and lists the others in BUILD_FOLDER/missed.txt.
local dir = require("pl.dir")
local path = require("pl.path")
local tablex = require("pl.tablex")
local utils = require("pl.utils")

local build = path.abspath((assert(arg[1])))
local MARKS, HASH_FACTOR, CHUNK_PREFIX = 1 << 24, 16777619, "=[etude] "

-- Whether each line that has code ran, by file and line.
local ran = {}

local function note(file, line, has_run)
  ran[file] = ran[file] or {}
  ran[file][line] = ran[file][line] or has_run
end

local function output_of(...)
  local program <close> = assert(io.popen(utils.quote_arg({ ... }) .. " 2>/dev/null"))
  return program:read("a")
end

local function note_c(notes_file)
  local file
  for count, line, text in
    output_of("env", "-C", build, "gcov", "--stdout", notes_file):gmatch(" *(%S-): *(%d+):([^\n]*)")
  do
    if text:find("^Source:") then
      file = path.relpath(path.abspath(text:sub(8), build))
    elseif count ~= "-" and (file:find("^engine/") or file:find("^lua/")) then
      note(file, tonumber(line), count ~= "#####")
    end
  end
end

-- A line that only closes a block or a call may have code that can never run.
local function note_lua(file, marks)
  local hash, texts = 0, assert(utils.readlines(file))
  for character in (CHUNK_PREFIX .. file):gmatch(".") do
    hash = ((hash ~ character:byte()) * HASH_FACTOR) & 0xFFFFFFFF
  end
  for digits, code in output_of("luac5.4", "-p", "-l", file):gmatch("\t%[(%d+)%]\t(%u+)") do
    local line = tonumber(digits)
    if code ~= "VARARGPREP" and texts[line]:gsub("%f[%a]end%f[%A]", ""):find("%w") then
      note(file, line, marks:byte(((hash >> 8) + line) % MARKS + 1) == 1)
    end
  end
end

for _, notes_file in ipairs(dir.getallfiles(build, "*.gcno")) do
  note_c(notes_file)
end
local marks = assert(utils.readfile(build .. "/lua_lines", true))
for _, folder in ipairs({ "lua/etude", "lua/cli", "models", "algorithms" }) do
  for _, file in ipairs(dir.getallfiles(folder, "*.lua")) do
    note_lua(path.normpath(file), marks)
  end
end

local totals = {}
local missed <close> = assert(io.open(build .. "/missed.txt", "w"))
for file, lines in tablex.sort(ran) do
  local texts = assert(utils.readlines(file))
  local folders = { file:match("^[^/]+/"), file:match("^[^/]+/[^/]+/") }
  for line, has_run in tablex.sort(lines) do
    for _, folder in ipairs(folders) do
      local total = totals[folder] or { ran = 0, all = 0 }
      totals[folder] = { ran = total.ran + (has_run and 1 or 0), all = total.all + 1 }
    end
    if not has_run then
      missed:write(("%s:%d: %s\n"):format(file, line, texts[line]:match("^%s*(.*)")))
    end
  end
end
for folder, total in tablex.sort(totals) do
  print(("%-20s %5.1f%% of %d lines"):format(folder, 100 * total.ran / total.all, total.all))
end
