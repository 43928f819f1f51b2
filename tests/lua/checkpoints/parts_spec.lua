local command = require("support.command")
local dir = require("pl.dir")
local file = require("etude.checkpoints.file")
local suite = require("support.suite")
local utils = require("pl.utils")

local RELEASE = suite.root .. "/tests/lua/released/0.1.0"
local NAME = "ep1-ba3-rank0.safetensors"

describe("a checkpoint in parts", function()
  local scratch = command.folder_for_each_test()
  local parts
  before_each(function()
    command.output_of({ "cp", "-r", RELEASE .. "/sharded/saves/.", scratch.path })
    parts = dir.getfiles(scratch.path, "*.shard")
    table.sort(parts)
  end)

  local function damage_with_second_part(contents)
    assert(utils.writefile(parts[2], contents, true))
    local found, damage = file.read(scratch.path .. "/" .. NAME, function()
      return true
    end)
    assert.is_true(found == nil)
    return damage
  end

  it("names a part that is cut short or altered", function()
    local whole = utils.readfile(parts[2], true)
    assert.matches("its part %S+%-1.shard: .*cut short", damage_with_second_part(whole:sub(1, -9)))
    local altered = whole:sub(1, -2) .. string.char(whole:byte(-1) ~ 1)
    assert.matches("its part %S+%-1.shard: .*damaged", damage_with_second_part(altered))
  end)

  it("refuses another save's file in the place of a part", function()
    local other = utils.readfile(RELEASE .. "/run/saves/" .. NAME, true)
    assert.matches("1.shard: it is not the one that was written", damage_with_second_part(other))
  end)

  it("refuses one part in the place of another", function()
    assert.matches("damaged", damage_with_second_part(utils.readfile(parts[1], true)))
  end)
end)
