local command = require("support.command")
local etude = require("etude")
local mock = require("lua.loggers.support.mock")
local sets = require("lua.streaming.support.sets")
local suite = require("support.suite")

local HALF_AN_HOUR = 1800
local MOST_GROWTH = { kibibytes = 2048, descriptors = 0, threads = 0 }

local function write_images(out, count)
  local samples = {}
  for index = 1, count do
    local label = index % 4
    local image = (etude.rand({ 3, 28, 28 }) * 100 + 50 * label):to("uint8")
    samples[index] = { image = image, label = label }
  end
  local options = { compression = "zstd", size_limit = "64kb" }
  sets.write(out, { image = "png", label = "int" }, samples, options)
end

local function soak(seconds, ...)
  local folder <close> = command.temporary_folder()
  local store <close> = sets.serve()
  write_images(store.files .. "/set/train", 400)
  write_images(store.files .. "/set/test", 60)
  local tracker <close> = mock.start()
  tracker:answer("get-by-name", '200 {"experiment":{"experiment_id":"7"}}')
  tracker:answer("create", '200 {"run":{"info":{"run_id":"r1"}}}')

  local status, stdout, stderr = command.run({
    "run",
    suite.root .. "/tests/soak/recipe.lua",
    "remote=" .. store.url .. "/set",
    "tracking_uri=" .. tracker.url,
    "seconds=" .. seconds,
    ...,
  }, { cwd = folder.path, timeout = seconds + 120 })
  assert.are.same({ 0, "" }, { status, stderr })

  local readings = {}
  for batch, kibibytes, descriptors, threads in stdout:gmatch("(%d+) (%d+) (%d+) (%d+)\n") do
    readings[#readings + 1] = {
      batch = tonumber(batch),
      kibibytes = tonumber(kibibytes),
      descriptors = tonumber(descriptors),
      threads = tonumber(threads),
    }
  end
  return readings
end

-- Saves and fetches come and go, and a leak raises the floor beneath them.
local function floor_in_quarter(readings, quarter, field)
  local least = math.huge
  for index = #readings * (quarter - 1) // 4 + 1, #readings * quarter // 4 do
    least = math.min(least, readings[index][field])
  end
  return least
end

-- The first quarter is left for the caches to fill.
local function growing(readings)
  local fields = {}
  for field, most in pairs(MOST_GROWTH) do
    local growth = floor_in_quarter(readings, 4, field) - floor_in_quarter(readings, 2, field)
    fields[field] = growth > most and growth or nil
  end
  return fields
end

local function print_floors(readings)
  print(("\n%d batches; the least in each quarter:"):format(readings[#readings].batch))
  for field in pairs(MOST_GROWTH) do
    local floors = {}
    for quarter = 1, 4 do
      floors[quarter] = floor_in_quarter(readings, quarter, field)
    end
    print(field, table.unpack(floors))
  end
end

local has_parts = suite.with_curl and suite.with_images and sets.has_codecs
local can_measure = has_parts and not suite.sanitized
local NEEDS = "needs every optional library, and no sanitizer"

describe("a run with evaluation, checkpoints, streaming and loggers", function()
  suite.it_if(can_measure, NEEDS)("is found out if it leaks", function()
    local grown = growing(soak(2, "leak=true"))
    assert.is_truthy(grown.kibibytes and grown.descriptors and grown.threads)
  end)

  local it_long = suite.it_if(can_measure and suite.long, "needs --long; " .. NEEDS)
  it_long("holds as much memory, descriptors and threads after half an hour", function()
    local readings = soak(HALF_AN_HOUR)
    print_floors(readings)
    assert.is_true(#readings >= 120) -- one every 15 seconds
    assert.are.same({}, growing(readings))
  end)
end)
