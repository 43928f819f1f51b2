local command = require("support.command")
local path = require("pl.path")
local suite = require("support.suite")

local RECIPE = suite.root .. "/scripts/studies/images.lua"
local has_data = suite.with_zlib and path.isdir("/usr/share/datasets/fashion-mnist")
local it_with_data = suite.it_if(has_data, "needs zlib and dataset-fashion-mnist")
local it_long = has_data and suite.it_long or it_with_data

local function attempt(...)
  return command.run({ "run", RECIPE, ... }, { timeout = 1200 })
end

local function validation_accuracy(...)
  local status, stdout, stderr = attempt("evaluate=validation", ...)
  assert.are.equal(0, status, stderr)
  assert.is_nil(stderr:find("warning"), stderr)
  return tonumber(stdout:match("^validation accuracy (%S+)\n$"))
end

describe("the image study's recipe", function()
  for form, fast in pairs({ baseline = "fast=false", ["fast recipe"] = "fast=true" }) do
    local test = suite.sanitized and it_long or it_with_data
    test("learns in 40 batches as the " .. form, function()
      local accuracy = validation_accuracy(fast, "samples=2560")
      assert.is_true(accuracy > 0.5, accuracy)
    end)
  end

  it_with_data("names a method that is not a candidate", function()
    local status, _, stderr = attempt("methods=Alibi")
    assert.are.equal(1, status)
    assert.matches("'Alibi' is not one of this study's candidates", stderr, 1, true)
  end)

  it_long("passes the baseline's accuracy after 150 steps in 120", function()
    local baseline = validation_accuracy("samples=9600")
    local fast = validation_accuracy("fast=true", "samples=7680")
    assert.is_true(fast > baseline, ("%s against %s"):format(fast, baseline))
  end)
end)
