-- Plays a range of seeds in child processes, under caps on memory and time, and sums up their journals.
local command = require("support.command")
local suite = require("support.suite")

local campaign = {}

local CHILD = suite.root .. "/tests/fuzz/calls/child.lua"
local SEEDS_IN_A_CHILD, LINES_SHOWN = 100, 3
local MOST_SECONDS = suite.sanitized and 200 or 30
local MOST_BYTES = 3 << 30

-- A sanitizer reserves terabytes of addresses, so it has no cap on them.
local function run_child(folder, first, last)
  local words = { "prlimit", "--core=0", "--cpu=" .. MOST_SECONDS, "--fsize=" .. (1 << 28) }
  words[#words + 1] = not suite.sanitized and "--as=" .. MOST_BYTES or nil
  local rest =
    { "timeout", 5 * MOST_SECONDS, suite.command, "run", "--threads", 1, CHILD, first, last }
  table.move(rest, 1, #rest, #words + 1, words)
  local home = folder.path
  local env =
    { HOME = home, TMPDIR = home, XDG_CACHE_HOME = home, HF_HOME = home, HF_HUB_OFFLINE = 1 }
  local ended, status, _, stderr =
    pcall(command.execute, words, { cwd = home, env = env, timeout = 6 * MOST_SECONDS })
  return ended and status or "out of time", stderr or status
end

-- Returns the last seed, and the last steps and calls.
local function add_journal(tally, journal)
  local seed, recent = nil, {}
  for kind, text in journal:gmatch("(%a+) ([^\n]*)\n") do
    if kind == "seed" then
      seed = tonumber(text)
    elseif kind == "call" or kind == "step" then
      recent[#recent + 1] = text
    end
    local key = kind == "call" and text:match("^[^(]*") or text
    tally.counts[kind] = (tally.counts[kind] or 0) + 1
    tally[kind] = tally[kind] or {}
    tally[kind][key] = (tally[kind][key] or 0) + 1
  end
  return seed, table.concat(recent, "\n", math.max(1, #recent - LINES_SHOWN + 1))
end

-- Gives `faults`, a list of texts; `counts` of each kind of line in the journals; and under each
-- kind, such as `call`, how often each name came.
function campaign.run(first, last)
  local tally = { faults = {}, counts = {}, skipped = {} }
  while first <= last do
    local folder <close> = command.temporary_folder()
    local status, stderr = run_child(folder, first, math.min(last, first + SEEDS_IN_A_CHILD - 1))
    local has_journal, journal = pcall(folder.read, folder, "journal")
    local seed, recent = add_journal(tally, has_journal and journal or "")
    assert(seed, stderr)
    if status ~= 0 then
      local fault = "seed %d, in a child from seed %d, ended with %s after\n%s\n%s"
      table.insert(tally.faults, fault:format(seed, first, status, recent, stderr:sub(-3000)))
    end
    first = seed + 1
  end
  return tally
end

return campaign
