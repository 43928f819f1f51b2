local etude = require("etude")
local gpu = require("gpu.support")
local rows = require("lua.tensor.operators.rows")
local trial = require("lua.tensor.operators.trial")

describe("on the gpu", function()
  -- All come first, since to open a GPU takes long.
  local cases, expected = {}, {}
  setup(function()
    if not etude.find_gpu() then
      return
    end
    etude.configure({ device = "reference" })
    for _, row in ipairs(rows) do
      cases[row] = trial.cases_of(row)
      for _, case in ipairs(cases[row]) do
        expected[case] = trial.run(case)
      end
    end
    etude.configure({ device = "gpu" })
  end)

  for _, row in ipairs(rows) do
    gpu.it(row[2] .. " agrees with the reference", function()
      for _, case in ipairs(cases[row]) do
        trial.compare(case, expected[case], trial.run(case), "gpu")
      end
    end)
  end
end)
