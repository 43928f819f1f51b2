local command = require("support.command")
local suite = require("support.suite")

-- A sanitizer keeps freed memory, and reserves more addresses than any limit allows.
local it_unsanitized = suite.it_if(not suite.sanitized, "a sanitizer changes the use of memory")

-- What Lua may still hold is stored, so one fused group of 32 can need a block for each result.
local MOST_MEBIBYTES = 4 * (32 + 8)

-- Prints the peak resident size and the engine's own count, both in MiB.
local MEASURED = [[
local etude = require("etude")
local count, most_bytes = tonumber(arg[1]), 0
local x = etude.ones({ 1 << 20 })

local function loop(each)
  local y = x
  for _ = 1, count do
    y = y + 1
    each(y)
    local stats = etude.stats()
    most_bytes = math.max(most_bytes, stats.arena_bytes + stats.pool_bytes + stats.spare_bytes)
  end
  assert(y[1]:item() == count + 1)
end

local function nothing() end
local function read(y) y[1]:item() end
-- The tape then fills up in etude.tensor, which makes no node itself.
local function upload() etude.tensor(1) end
local function pad() for _ = 1, 8192 - count + 1 do etude.zeros({}) upload() end end

%s
local peak = io.open("/proc/self/status"):read("a"):match("VmHWM:%%s*(%%d+)")
print(peak // 1024, most_bytes // 2 ^ 20)
]]

local LOOPS = {
  { "outside a scope", "loop(nothing)" },
  { "with reads", "loop(read)" },
  { "inside a scope", "etude.scope(loop, nothing)" },
  { "inside a scope, with reads", "etude.scope(loop, read)" },
  { "inside a scope, with uploads", "etude.scope(function() pad() loop(upload) end)" },
  { "inside a scope, eagerly", "etude.scope(loop, nothing)", { ETUDE_EAGER = "1" } },
}

local function check_flat(loop, count)
  local status, output, complaints = command.run_source(
    MEASURED:format(loop[2]),
    { arguments = { count }, env = loop[3], timeout = 600 }
  )
  assert.are.equal(0, status, complaints)
  local resident, counted = output:match("(%S+)\t(%S+)")
  assert.is_true(tonumber(resident) < MOST_MEBIBYTES + 64, resident .. " MiB were resident")
  assert.is_true(tonumber(counted) <= MOST_MEBIBYTES, counted .. " MiB were on the device")
end

describe("memory is flat", function()
  for _, loop in ipairs(LOOPS) do
    it_unsanitized("over 150 temporaries of 4 MiB " .. loop[1], function()
      check_flat(loop, 150)
    end)
    suite.it_if(suite.long and not suite.sanitized, "needs --long, without a sanitizer")(
      "over 10,000 temporaries of 4 MiB " .. loop[1],
      function()
        check_flat(loop, 10000)
      end
    )
  end
end)

describe("memory that runs out while the tape runs", function()
  it_unsanitized("is blamed on a line, and leaves stored tensors as they were", function()
    local folder <close> = command.temporary_folder()
    folder:write(
      "recipe.lua",
      [[
      local etude = require("etude")
      local stored = etude.tensor({ 1, 2 })
      local large = etude.ones({ 1 << 28 })
      print(select(2, pcall(etude.synchronize)))
      print(select(2, pcall(large.sum, large)))
      print(stored:sum():item())
    ]]
    )
    local line = 'ulimit -v 800000 && exec "$0" run --threads 1 recipe.lua'
    local status, output, complaints = command.execute(
      { "sh", "-c", line, suite.command },
      { cwd = folder.path }
    )
    assert.are.equal(0, status, complaints)
    assert.matches("out of memory: 1024 MiB more are needed.* at recipe.lua:3\n", output)
    assert.matches("recipe.lua:5: .* has no value, because the run .* failed\n3\n$", output)
  end)
end)
