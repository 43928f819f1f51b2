-- Logits with more elements than a 32-bit index can count.
local command = require("support.command")
local etude = require("etude")
local native = require("etude.native")
local suite = require("support.suite")

local ROWS, CLASSES, WIDTH = 43008, 50257, 16
local ELEMENTS = ROWS * CLASSES
local EARLY_ROWS = (1 << 31) // CLASSES + 1 -- the others lie wholly past element 2^31

local function weight_at(class, feature)
  return class * (2 * feature + 1) % 13 / 4 - 1.5 -- exact in bfloat16
end

-- Early rows are the first unit vector, and late rows the second. So a row's logits are a column of
-- the weight, and the second column's gradient comes from late rows alone.
local KINDS = {
  { first = 1, count = EARLY_ROWS, label = 5 },
  { first = EARLY_ROWS + 1, count = ROWS - EARLY_ROWS, label = CLASSES - 1 },
}

local function record_step()
  local classes = etude.arange(CLASSES):unsqueeze(2)
  local weight = (classes * (2 * etude.arange(1, WIDTH + 1) + 1) % 13) / 4 - 1.5
  local x, labels = etude.zeros({ ROWS, WIDTH }, "bfloat16"), etude.zeros({ ROWS }, "int64")
  for feature, kind in ipairs(KINDS) do
    x:narrow(1, kind.first, kind.count):select(2, feature):fill_(1)
    labels:narrow(1, kind.first, kind.count):fill_(kind.label)
  end
  x, weight = x:requires_grad(), weight:to("bfloat16"):requires_grad()
  local losses = etude.cross_entropy(etude.linear(x, weight), labels, { reduction = "none" })
  losses:sum():backward()
  return losses:detach(), x.grad, weight.grad
end

local function forecast_bytes()
  etude.scope(record_step)
  return native.forecast()
end

local function available_bytes()
  local file <close> = assert(io.open("/proc/meminfo"))
  return 1024 * tonumber(file:read("a"):match("MemAvailable:%s*(%d+)"))
end

-- The loss of a kind of row, and the gradient of its logits, by class from 0.
local function worked_out(feature, label)
  local total, excess = 0, {}
  for class = 0, CLASSES - 1 do
    total = total + math.exp(weight_at(class, feature))
  end
  for class = 0, CLASSES - 1 do
    excess[class] = math.exp(weight_at(class, feature)) / total - (class == label and 1 or 0)
  end
  return math.log(total) - weight_at(label, feature), excess
end

local function assert_all_near(expected, tensor, tolerance)
  assert.is_near(expected, tensor:min():item(), tolerance)
  assert.is_near(expected, tensor:max():item(), tolerance)
end

describe("row 33: logits past 2^31 elements", function()
  before_each(function()
    etude.configure({ device = "cpu", eager = false })
  end)

  it("are forecast at their whole size, with their gradient", function()
    assert.is_true(ELEMENTS > 1 << 31)
    assert.is_true(forecast_bytes() >= 2 * 2 * ELEMENTS)
  end)

  local it_unsanitized = suite.it_if(not suite.sanitized, "a sanitizer passes any memory limit")
  it_unsanitized("are refused by their size and line where they do not fit", function()
    local folder <close> = command.temporary_folder()
    local source = [[
      local etude = require("etude")
      local x, weight = etude.ones({ %d, 1 }), etude.ones({ %d, 1 })
      local logits = etude.linear(x, weight)
      print(etude.cross_entropy(logits, etude.zeros({ #x }, "int64")):item())
    ]]
    folder:write("recipe.lua", source:format(ROWS, CLASSES))
    local status, output, complaints = command.execute(
      { "sh", "-c", 'ulimit -v 2000000 && exec "$0" run --threads 1 recipe.lua', suite.command },
      { cwd = folder.path }
    )
    assert.are.equal(1, status)
    assert.are.equal("", output)
    local needed = complaints:match("out of memory: (%d+) MiB more are needed.* at recipe.lua:3")
    assert.is_true(tonumber(needed or 0) >= 4 * ELEMENTS >> 20, complaints)
  end)

  -- It takes 9 GB, or 17 on a processor without bfloat16, where products widen their operands.
  suite.it_long("give the right loss and gradients", function()
    local needed = forecast_bytes()
    if needed > 0.9 * available_bytes() then
      pending(("needs %.1f GB of memory"):format(needed / 1e9))
    end
    local losses, dx, dweight = etude.scope(record_step)
    for feature, kind in ipairs(KINDS) do
      local loss, excess = worked_out(feature, kind.label)
      assert_all_near(loss, losses:narrow(1, kind.first, kind.count), 1e-4)

      for other = 1, WIDTH do
        local slope = 0
        for class = 0, CLASSES - 1 do
          slope = slope + excess[class] * weight_at(class, other)
        end
        assert_all_near(slope, dx:narrow(1, kind.first, kind.count):select(2, other), 0.02)
      end

      for position, found in ipairs(dweight:select(2, feature):totable()) do
        local expected = kind.count * excess[position - 1]
        assert.is_near(expected, found, 0.01 * math.abs(expected))
      end
    end
  end)
end)
