local command = require("support.command")
local etude = require("etude")
local native = require("etude.native")
local rows = require("lua.tensor.operators.rows")
local suite = require("support.suite")
local trial = require("lua.tensor.operators.trial")

-- Public functions that compute no tensor from others.
local NOT_OPERATORS = [[
  autocast backward configure describe dim dtype enable_grad flush info is_contiguous
  is_floating_point is_grad_enabled is_tensor item keep needs_grad no_grad now numel requires_grad
  scope shape size stats synchronize tensor totable with_random_key autocast_dtype
  deterministic_mode allow_tf32 find_gpu
]]

local function instruction_sets()
  local sets = etude.info().instruction_sets
  if pcall(etude.configure, { device = "cpu", instruction_set = "wide" }) then
    sets[#sets + 1] = "wide"
  end
  return sets
end

describe("each operator", function()
  local sets = instruction_sets()

  it("has a row", function()
    local covered = {}
    local function cover(names)
      for name in names:gmatch("%S+") do
        covered[name] = true
      end
    end
    cover(NOT_OPERATORS)
    for _, row in ipairs(rows) do
      cover(row[1])
    end

    local missing = {}
    for _, public in ipairs({ native.functions, native.methods }) do
      for name in pairs(public) do
        missing[name] = not covered[name] or nil
      end
    end
    assert.are.same({}, missing)
  end)

  for _, row in ipairs(rows) do
    it(row[2] .. " agrees with the reference, and with finite differences", function()
      local cases, expected = trial.cases_of(row), {}
      etude.configure({ device = "reference" })
      for number, case in ipairs(cases) do
        expected[number] = trial.run(case)
        if case.dtype == "float64" and row.smooth ~= false then
          trial.check_differences(case)
        end
      end

      for _, set in ipairs(sets) do
        etude.configure({ device = "cpu", instruction_set = set, threads = 1 })
        for number, case in ipairs(cases) do
          trial.compare(case, expected[number], trial.run(case), set)
        end
      end
    end)
  end

  suite.it_with_peers("gives PyTorch's types, shapes, values and gradients", function()
    local cases, requests = {}, {}
    for _, row in ipairs(rows) do
      local expression = row.torch or row[2]:gsub(":", "."):gsub("etude", "torch")
      for _, case in ipairs(row.torch ~= false and trial.cases_of(row) or {}) do
        cases[#cases + 1] = case
        requests[#cases] = { expression = expression, inputs = case.inputs }
      end
    end
    local script = suite.root .. "/tests/lua/tensor/operators/torch_results.py"
    local output = command.output_of(
      { suite.torch_python, script },
      { stdin = require("dkjson").encode(requests) }
    )

    local best = etude.info().instruction_sets[1]
    etude.configure({ device = "cpu", instruction_set = best })
    local expected, failures = assert(load(output))(), {}
    for number, case in ipairs(cases) do
      local _, failure = pcall(trial.compare, case, expected[number], trial.run(case), "PyTorch")
      failures[case.row] = failures[case.row] or failure
    end
    assert.are.equal("", table.concat(require("pl.tablex").values(failures), "\n"))
  end)
end)
