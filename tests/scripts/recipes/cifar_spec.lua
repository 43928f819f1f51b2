local command = require("support.command")
local etude = require("etude")
local recipes = require("support.image_recipes")

local QUICK = "width=4 lr=0.05 interval=0.5dur "

-- Each record is a label, in CIFAR-100 after a coarse one, and three planes. One plane is bright.
local function records(prefix)
  local parts = {}
  for label = 0, 2 do
    local planes = ("\40"):rep(1024 * label)
      .. ("\220"):rep(1024)
      .. ("\40"):rep(1024 * (2 - label))
    table.insert(parts, prefix .. string.char(label) .. planes)
  end
  return table.concat(parts)
end

describe("the CIFAR recipe", function()
  recipes.it("learns from folders of images, and resumes to the same bits", function()
    local folder <close> = command.temporary_folder()
    etude.seed(0)
    for channel, name in ipairs({ "red", "green", "blue" }) do
      recipes.write_class(folder, "all/train/" .. name, channel, 4)
      recipes.write_class(folder, "all/test/" .. name, channel, 2)
    end
    local arguments = QUICK .. "data=all duration=20ba batch_size=6"
    local report = recipes.run(folder, "cifar", arguments .. " run_name=whole")
    assert.are.equal(1, recipes.reproduced_accuracy(folder, report, "all/test"))

    local _, _, stderr = recipes.attempt(folder, "cifar", arguments, recipes.power_cut_after(15))
    assert.matches("the power is off", stderr)
    recipes.run(folder, "cifar", arguments)
    local whole = etude.load_model(folder.path .. "/runs/whole/model")
    local resumed = etude.load_model(folder.path .. "/runs/cifar/model")
    assert.is_true(resumed.options.whitening)
    assert.are.same(whole.fc.weight:totable(), resumed.fc.weight:totable())
  end)

  recipes.it("reads the binary files of CIFAR-10 and of CIFAR-100", function()
    local folder <close> = command.temporary_folder()
    for number = 1, 5 do
      folder:write(("ten/cifar-10-batches-bin/data_batch_%d.bin"):format(number), records(""))
    end
    folder:write("ten/cifar-10-batches-bin/test_batch.bin", records(""))
    local report = recipes.run(folder, "cifar", QUICK .. "data=ten duration=20ba batch_size=15")
    assert.matches("15 images to train on, 3 to score on\naccuracy 1.0000", report, 1, true)

    folder:write("hundred/train.bin", records("\9"):rep(2))
    folder:write("hundred/test.bin", records("\9"))
    report = recipes.run(folder, "cifar", QUICK .. "data=hundred duration=2ba depth=20 run_name=b")
    assert.matches("6 images to train on, 3 to score on", report, 1, true)
  end)

  recipes.it_on_real_data("tells 0.75 of CIFAR-10's test images after 8,000 of its own", function()
    local folder <close> = command.temporary_folder()
    recipes.unpack(folder, "cifar10/cifar10-subset.tar.gz")
    local report = recipes.run(folder, "cifar", "data=cifar10")
    assert.is_true(recipes.reproduced_accuracy(folder, report, "cifar10/test") >= 0.75, report)
  end)
end)
