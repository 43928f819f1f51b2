-- Runs one case of a row, and compares what comes of it. Results are plain data, so that they
-- outlive a change of back end.
local etude = require("etude")
local inputs = require("lua.tensor.operators.inputs")

local trial = {}

local TOLERANCES = { float64 = 1e-9, float32 = 3e-5, float16 = 2e-2, bfloat16 = 1e-1 }
local STEP, PROBES = 1e-6, 12
local LAYOUTS = { "row_major", "channels_last", "transposed", "sliced" }

function trial.new(row, shapes, dtype, layout)
  local source = "local etude, a, b, c, d, e = ...; return " .. row[2]
  local new = { row = row, dtype = dtype, layout = layout, inputs = {} }
  new.apply = assert(load(source, "=" .. row[2]))
  local names = {}
  for number, shape in ipairs(shapes) do
    local kind = row.values and row.values[number] or "real"
    new.inputs[number] = inputs.describe(number, shape, kind, dtype)
    names[number] = "[" .. table.concat(shape, ", ") .. "]"
  end
  new.name = ("%s on %s %s %s"):format(row[2], layout, dtype, table.concat(names, " "))
  return new
end

-- Each shape in every layout as float32, and in every other type with the layouts in turn.
function trial.cases_of(row)
  local cases = {}
  for number, shapes in ipairs(row.shapes) do
    for _, layout in ipairs(LAYOUTS) do
      cases[#cases + 1] = trial.new(row, shapes, "float32", layout)
    end
    for turn, dtype in ipairs({ "float64", table.unpack(row.types or {}) }) do
      cases[#cases + 1] = trial.new(row, shapes, dtype, LAYOUTS[(number + turn) % #LAYOUTS + 1])
    end
  end
  return cases
end

local function read(x)
  return { type = x:describe(), values = x:detach():double():flatten():totable() }
end

local function forward(case)
  local tensors = {}
  for number, input in ipairs(case.inputs) do
    tensors[number] = inputs.build(input, case.layout)
  end
  etude.seed(1)
  return case.apply(etude, table.unpack(tensors)), tensors
end

-- The weight of an element of the output in the sum that is differentiated. Exact in every type.
local function weight(index)
  return (index * 5 % 8 - 3.5) / 4
end

-- Gives { output, gradient of input 1, ... }, each as { type, values }.
function trial.run(case)
  local _ <close> = etude.scope()
  local y, tensors = forward(case)
  local results = { read(y) }
  if not y:needs_grad() then
    return results
  end

  local weights = {}
  for index = 1, y:numel() do
    weights[index] = weight(index)
  end
  y:backward(etude.tensor(weights, y:dtype()):reshape(y:shape()))
  for number, x in ipairs(tensors) do
    results[number + 1] = read(x.grad or etude.zeros_like(x))
  end
  return results
end

local function is_close(expected, actual, tolerance)
  if expected ~= expected or math.abs(expected) == math.huge then
    return expected == actual or (expected ~= expected and actual ~= actual)
  end
  return math.abs(expected - actual) <= tolerance * (1 + math.abs(expected))
end

local function tolerance_for(case, result)
  local own = TOLERANCES[result.type:match("%w+")]
  return own and math.max(own, TOLERANCES[case.dtype] or 0) or 0
end

function trial.compare(case, expected, actual, where)
  local function check(holds, format, ...)
    if not holds then
      error(("%s, %s: " .. format):format(case.name, where, ...), 0)
    end
  end
  check(#expected == #actual, "%d results, not %d", #actual, #expected)
  for number, wanted in ipairs(expected) do
    local part = number == 1 and "the output" or "gradient " .. number - 1
    local given, tolerance = actual[number], tolerance_for(case, wanted)
    check(given.type == wanted.type, "%s is %s, not %s", part, given.type, wanted.type)
    for index, value in ipairs(wanted.values) do
      local found = given.values[index]
      check(is_close(value, found, tolerance), "%s has %s at %d, not %s", part, found, index, value)
    end
  end
end

local function weighted_sum(case)
  local _ <close> = etude.scope()
  local sum = 0
  for index, value in ipairs(read((forward(case))).values) do
    sum = sum + weight(index) * value
  end
  return sum
end

local function slope(case, values, index)
  local middle = values[index]
  values[index] = middle + STEP
  local above = weighted_sum(case)
  values[index] = middle - STEP
  local below = weighted_sum(case)
  values[index] = middle
  return (above - below) / (2 * STEP)
end

-- Holds the gradients of a float64 case to central differences, at elements all over each input.
function trial.check_differences(case)
  local results = trial.run(case)
  for number, input in ipairs(#results > 1 and case.inputs or {}) do
    for index = 1, input.learns and #input.values or 0, #input.values // PROBES + 1 do
      local expected, actual = slope(case, input.values, index), results[number + 1].values[index]
      if not is_close(expected, actual, 1e-5) then
        local format = "%s: gradient %d has %s at %d, not %s"
        error(format:format(case.name, number, actual, index, expected), 0)
      end
    end
  end
end

return trial
