---How the command ends when something is wrong: one message, the user's frames, an exit status.
local ranks = require("etude.cli.ranks")

local failure = {}

local DONE, FAILED, BAD_USAGE = 0, 1, 2
local MOST_FRAMES, MOST_LEVELS = 8, 200
local TRACEBACK = "\nstack traceback:"

---@class etude.cli.Failure
---@field message? string
---@field status integer
local Failure = {}

---@param message? string
---@param status integer
---@return etude.cli.Failure
local function new_failure(message, status)
  return setmetatable({ message = message, status = status }, Failure)
end

---Ends the command because of the way in which it was called.
---@param message string
function failure.usage(message)
  error(new_failure(message, BAD_USAGE))
end

---Ends the command over a problem that the message explains in full.
---@param message string
function failure.fail(message)
  error(new_failure(message, FAILED))
end

---Ends the command with the status of a process that has explained itself.
---@param status integer
function failure.pass_on(status)
  error(new_failure(nil, status))
end

---@param value any What was raised.
---@return string
local function as_text(value)
  local metatable = debug.getmetatable(value)
  if type(value) == "string" or type(value) == "number" or metatable and metatable.__tostring then
    local converted, text = pcall(tostring, value)
    if converted then
      return text
    end
  end
  if type(value) == "table" and type(rawget(value, "message")) == "string" then
    return value.message
  end
  return ("an error was raised with a %s value instead of a message"):format(type(value))
end

---@param traceback string As Lua writes it.
---@return string[] frames Those in the user's files. A recursion appears once.
local function user_frames(traceback)
  local frames = {}
  for frame in traceback:gmatch("\n\t([^\n]+:%d+: in [^\n]+)") do
    local tidy = frame:gsub("in field '%?'$", "in a method")
    if not tidy:find("^%[etude%] ") and tidy ~= frames[#frames] then
      frames[#frames + 1] = tidy
    end
  end
  return frames
end

---@param message string
---@param frames string[]
---@return string
local function with_frames(message, frames)
  local only_place = #frames == 1 and frames[1]:match("^.-:%d+:")
  if #frames == 0 or only_place and message:sub(1, #only_place) == only_place then
    return message
  end
  if #frames > MOST_FRAMES then
    local outermost = frames[#frames]
    frames = table.move(frames, 1, MOST_FRAMES - 1, 1, {})
    table.move({ "...", outermost }, 1, 2, #frames + 1, frames)
  end
  return message .. TRACEBACK .. "\n  " .. table.concat(frames, "\n  ")
end

---The outermost of the library's frames that the user's innermost line has called.
---@return debuginfo? entry
---@return debuginfo? caller
local function find_entry()
  local entry = nil
  for level = 1, MOST_LEVELS do
    local frame = debug.getinfo(level, "Slnf")
    if not frame or frame.currentline > 0 and not frame.source:find("^=%[etude%] ") then
      return entry, frame
    end
    entry = frame
  end
end

---Lua's own errors, such as "attempt to index a nil value", name our line. Where they come from a
---wrong argument that no check foresaw, the user needs to know which of their calls it was.
---@param message string
---@return string
local function at_users_call(message)
  local entry, caller = find_entry()
  if not (entry and caller and entry.name) then
    return message
  end
  local place, cause = ("%s:%d"):format(caller.short_src, caller.currentline), "a wrong argument"
  if entry.namewhat == "field" and debug.getlocal(entry.func, 1) == "self" then
    cause = ("a dot for the colon of object:%s()"):format(entry.name)
  end
  return ("%s: %s failed, perhaps through %s\n%s"):format(place, entry.name, cause, message)
end

---A message handler for xpcall.
---@param raised any
---@return etude.cli.Failure
function failure.capture(raised)
  if debug.getmetatable(raised) == Failure then
    return raised
  end
  local recipe_options = package.loaded["etude.recipe_options"]
  if recipe_options and recipe_options.is_usage(raised) then
    return new_failure(raised.message, raised.is_help and DONE or BAD_USAGE)
  end

  -- An error that has crossed the trainer's loop carries the stack as it was at the time.
  local text = as_text(raised)
  local message, traceback = text:match("^(.-)" .. TRACEBACK .. "(.*)$")
  if not traceback and text:find("^%[etude%] ") then
    text = at_users_call(text)
  end
  local frames = user_frames(traceback or debug.traceback("", 2))
  return new_failure(with_frames(message or text, frames), FAILED)
end

---@param problem etude.cli.Failure|string A string if Lua had no memory to run `capture`.
---@return integer status
function failure.report(problem)
  if type(problem) == "string" then
    problem = new_failure(problem, FAILED)
  end
  if problem.status == DONE then
    io.stdout:write(ranks.is_first() and problem.message .. "\n" or "")
    return DONE
  end
  local message = problem.message and ranks.claim(problem.message)
  if message then
    io.stdout:flush()
    io.stderr:write("etude: " .. message .. "\n")
  end
  return problem.status
end

return failure
