-- names.txt lists each public name, option, default and choice. A line of it is never removed.
local etude = require("etude")
local native = require("etude.native")
local suite = require("support.suite")
local utils = require("pl.utils")

package.path = suite.root .. "/scripts/lib/?.lua;" .. package.path
local names = require("reference.names")
local walk = require("reference.api")

local TEXT = assert(utils.readfile(suite.root .. "/tests/lua/released/names.txt"))
local LISTED = names.parse(TEXT)

local function present()
  return names.present((walk(suite.root)))
end

describe("the public names", function()
  local today = present()

  it("include all that were released, with the same options and defaults", function()
    local gone = names.not_among(LISTED, today)
    assert(#gone == 0, "released programs may rely on these:\n" .. table.concat(gone, "\n"))
  end)

  it("are all listed", function()
    local advice = "scripts/reference lists these, unless reference/surface.lua calls them internal"
    local new = names.not_among(today, LISTED)
    assert(#new == 0, advice .. ":\n" .. table.concat(new, "\n"))
  end)

  it("are listed in order, each once", function()
    assert.are.equal(names.format(LISTED), TEXT)
  end)

  it("are seen to change", function()
    local smoothing = etude.algorithms.LabelSmoothing.schema.smoothing
    local trainer_options = require("etude.trainer.options").TRAINER
    local restore = {}
    local function set(holder, key, value)
      table.insert(restore, { holder, key, rawget(holder, key) })
      rawset(holder, key, value)
    end
    finally(function()
      for _, field in ipairs(restore) do
        rawset(field[1], field[2], field[3])
      end
    end)
    set(etude.dist, "barrier", nil)
    set(etude.dist, "fence", function() end)
    set(etude.nn.Module, "zero_grad", nil)
    set(native.methods, "cumprod", nil)
    set(smoothing, "default", 0.2)
    set(trainer_options, "run_name", nil)

    local changed = present()
    assert.are.same({
      "etude.Trainer option run_name",
      "etude.algorithms.LabelSmoothing option smoothing = 0.1",
      "etude.dist.barrier",
      "etude.functional.smooth_labels option smoothing = 0.1",
      "module:zero_grad",
      "tensor:cumprod",
    }, names.not_among(today, changed))
    assert.are.same({
      "etude.algorithms.LabelSmoothing option smoothing = 0.2",
      "etude.dist.fence",
      "etude.functional.smooth_labels option smoothing = 0.2",
    }, names.not_among(changed, today))
  end)
end)
