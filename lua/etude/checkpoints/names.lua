---Name patterns such as "ep{epoch}-ba{batch:06d}". Doubled braces stand for braces.
local counters = require("etude.trainer.counters")
local errors = require("etude.errors")
local tables = require("etude.tables")

local names = {}

local OF_ONE_PROCESS =
  { rank = 0, local_rank = 0, node_rank = 0, world_size = 1, local_world_size = 1 }

local CLOCK_FIELDS = { "total_wct", "epoch_wct", "batch_wct", table.unpack(counters) }

local ANY_COUNT = {}

---The placeholders that stay the same throughout a run. Its name cannot lead to another folder.
---@param run_name string
---@return table<string, string|integer>
function names.of_run(run_name)
  local harmless = run_name:gsub("[/\0]", "_"):gsub("^%.%.?$", "_")
  return tables.merge(OF_ONE_PROCESS, { run_name = harmless })
end

---Those and the clock's, with seconds rounded down. Without a timestamp they match any count.
---@param run_name string
---@param timestamp? etude.Timestamp
---@return table
function names.of_moment(run_name, timestamp)
  local values = names.of_run(run_name)
  for _, field in ipairs(CLOCK_FIELDS) do
    values[field] = timestamp and math.floor(timestamp[field]) or ANY_COUNT
  end
  return values
end

---@param pattern string
---@param values table
---@return any[] pieces Strings, and ANY_COUNT.
local function split(pattern, values)
  local pieces, position = {}, 1
  while position <= #pattern do
    local piece, after = pattern:match("^([^{}]+)()", position)
    if not piece then
      piece, after = pattern:match("^([{}])%1()", position)
    end
    if not piece then
      local name, format
      name, format, after = pattern:match("^{([%w_]*)([^{}]*)}()", position)
      if not name or not (format == "" or format:find("^:0%d%d?d$")) then
        errors.fail(
          "in '%s', write a placeholder as {batch} or {batch:06d}, and a brace twice",
          pattern
        )
      end
      piece = values[name]
        or errors.unknown(("'%s'"):format(pattern), "placeholder", name, tables.sorted_keys(values))
      if type(piece) == "number" then
        piece = ("%" .. (format == "" and "d" or format:sub(2))):format(piece)
      end
    end
    if piece == "" and position == 1 and pattern:sub(after, after) == "/" then
      piece = "_" -- or an empty name would lead to the root of the disk
    end
    pieces[#pieces + 1], position = piece, after
  end
  return pieces
end

---@param pattern string
---@param values table
---@return string
function names.fill(pattern, values)
  return table.concat(split(pattern, values))
end

---Fills in a path that may have braces of its own, which stay.
---@param path string
---@param values table
---@return string
function names.fill_known(path, values)
  return (path:gsub("{([%w_]+)}", values))
end

---A Lua pattern for every name that the run could make from `pattern`.
---@param pattern string
---@param run_name string
---@return string
function names.matcher(pattern, run_name)
  local pieces = split(pattern, names.of_moment(run_name))
  for index, piece in ipairs(pieces) do
    pieces[index] = piece == ANY_COUNT and "%d+" or piece:gsub("[%^$()%%.%[%]*+%-?]", "%%%0")
  end
  return "^" .. table.concat(pieces) .. "$"
end

return names
