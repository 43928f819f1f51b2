local command = require("support.command")
local etude = require("etude")
local path = require("pl.path")
local recipes = require("support.image_recipes")
local suite = require("support.suite")
local utils = require("pl.utils")

local QUICK = "model=published head_epochs=2 epochs=6 batch_size=4 lr=0.005 "
local HOST_IN_C = path.dirname(suite.command) .. "/tests/scripts/embedding/examples/photos"

local function publish_small_model(target)
  local model = etude.models.vit({
    image_size = 16,
    patch_size = 8,
    width = 16,
    depth = 1,
    heads = 2,
    qkv_bias = true,
  })
  local T = etude.data.transforms
  local transforms = { T.Resize(18), T.CenterCrop(16), T.Normalize(0.5, 0.25) }
  model.preprocessing = { kind = "image", channels = 3, transforms = transforms }
  etude.export(target, model, { format = "transformers" })
end

local function logged(folder, run, name)
  local values, log = {}, folder:read(("runs/%s/metrics.jsonl"):format(run))
  for value in log:gmatch('"' .. name:gsub("%p", "%%%0") .. '":([^,}]+)') do
    table.insert(values, tonumber(value))
  end
  return values
end

describe("the photos recipe", function()
  local folder
  local function run(arguments)
    return recipes.run(folder, "photos", QUICK .. arguments)
  end

  before_each(function()
    etude.seed(0)
    folder = command.temporary_folder()
    publish_small_model(folder.path .. "/published")
    recipes.write_class(folder, "all/train/red", 1, 8)
    recipes.write_class(folder, "all/train/green", 2, 4)
    recipes.write_class(folder, "all/train/blue", 3, 4)
    recipes.write_class(folder, "all/val/red", 1, 3)
    recipes.write_class(folder, "all/val/green", 2, 1)
    recipes.write_class(folder, "all/val/green", 3, 1) -- filed under the wrong class
  end)

  after_each(function()
    folder:remove()
  end)

  recipes.it("names the misfiled photo, and writes a model that scores the same", function()
    local report = run("data=all")
    assert.are.equal(0.8, recipes.reproduced_accuracy(folder, report, "all/val"))
    assert.matches("    -  0 0 0  blue\n0.500  1 1 0  green\n1.000  0 0 3  red\n", report, 1, true)
    assert.matches("all/val/green/3-1.png: green taken for blue", report, 1, true)
    assert.is_true(#folder:read("runs/photos/model.onnx") > 1000)
    assert.are.equal(
      tonumber(report:match("of (%d+)\n")),
      #logged(folder, "photos", "time/data_wait")
    )

    local weights = etude.load_model(folder.path .. "/runs/photos/model").options.class_weights
    assert.are.same({ 16 / 3 / 4, 16 / 3 / 4, 16 / 3 / 8 }, weights)
  end)

  recipes.it("lists what it held out, on which the shell and C get its accuracy", function()
    recipes.write_class(folder, "all/train/green", 3, 2) -- so that not all can be right
    local accuracy = run("data=all/train held_out=0.5"):match("\naccuracy (%S+)")
    local photos = utils.split(folder:read("runs/photos/held_out.txt"), "\n")
    assert.are.equal(9, #photos)
    assert(os.rename(folder.path .. "/runs/photos/model", folder.path .. "/bundle"))
    command.execute({ "rm", "-r", "runs", "published" }, { cwd = folder.path })

    local rows = recipes.predict(folder, "bundle", table.unpack(photos))
    local status, output, stderr = command.execute(
      { HOST_IN_C, "bundle", table.unpack(photos) },
      { cwd = folder.path }
    )
    assert.are.equal(0, status, stderr)
    local lines, right = utils.split(output, "\n"), 0
    for index, photo in ipairs(photos) do
      local guess, chance = rows[index]:match(",(%a+),(.*)")
      local their_guess, their_chance = lines[index]:match(": (%a+) (.*)")
      assert.are.equal(guess, their_guess)
      assert.near(tonumber(chance), tonumber(their_chance), 1e-3)
      right = right + (guess == photo:match("train/(%a+)") and 1 or 0)
    end
    assert.are.equal(accuracy, ("%.4f"):format(right / #photos))
  end)

  recipes.it("stops early, and keeps the best epoch rather than the last", function()
    local best, last = run("data=all patience=1"):match("best epoch: (%d+) of (%d+)")
    assert.is_true(tonumber(last) == best + 2 and tonumber(last) < 8, best .. " of " .. last)
    local checkpoints = folder.path .. "/runs/photos/checkpoints/"
    local function head_of(name)
      return etude.load(checkpoints .. name .. "-rank0.safetensors")["model/head.weight"]:totable()
    end
    local model = etude.load_model(folder.path .. "/runs/photos/model")
    assert.are.same(head_of(("ep%d-ba%d"):format(best, best * 4)), model.head.weight:totable())
    assert.are_not.same(head_of("latest"), model.head.weight:totable())
  end)

  recipes.it("resumes in either stage to the same bits, but not on other photos", function()
    local report = run("data=all/train run_name=whole")
    for _, batches in ipairs({ 4, 10 }) do
      local cut = recipes.power_cut_after(batches)
      local _, _, stderr = recipes.attempt(folder, "photos", QUICK .. "data=all/train", cut)
      assert.matches("the power is off", stderr)
    end
    assert.are.equal(report:gsub("whole", "photos"), run("data=all/train"))
    for _, name in ipairs({ "loss/train/total", "lr-AdamW/group1" }) do
      assert.is_true(#logged(folder, "whole", name) > 10)
      assert.are.same(logged(folder, "whole", name), logged(folder, "photos", name))
    end
    recipes.assert_refuses(folder, "photos", QUICK .. "data=all/train split_seed=1", "other files")
  end)

  recipes.it("names a bad file, skips it on request, and needs two classes", function()
    folder:write("all/train/red/torn.jpg", "\255\216\255")
    local arguments = QUICK .. "data=all/train validation=all/val"
    recipes.assert_refuses(folder, "photos", arguments, "red/torn.jpg")
    local status, report, stderr = recipes.attempt(folder, "photos", arguments .. " skip_bad=true")
    assert.are.equal(0, status, stderr)
    assert.matches("16 photos to train on, 5 to score on", report)

    recipes.write_class(folder, "one/red", 1, 4)
    recipes.assert_refuses(folder, "photos", QUICK .. "data=one", "two classes or more")
  end)

  recipes.it_on_real_data("tells 0.8 of held-out flowers, as its model folder does", function()
    recipes.unpack(folder, "photos/flowers.tar.gz")
    local report = recipes.run(folder, "photos", "data=flowers")
    assert.is_true(recipes.reproduced_accuracy(folder, report, "flowers/val") >= 0.8, report)
  end)
end)

describe("the photos recipe's HeadFirst", function()
  it("keeps all other weights and statistics until its epochs are over", function()
    local HeadFirst = dofile(suite.root .. "/scripts/recipes/parts/head_first.lua")
    local model = etude.models.resnet({ depth = 20, width = 2 })
    local samples = { input = etude.rand({ 4, 3, 8, 8 }), target = etude.arange(4) }
    local loader = etude.data.Loader(etude.data.tensors(samples), { batch_size = 4 })
    local function is_new(name)
      return name:find("^fc%.") ~= nil
    end
    local trainer = etude.Trainer({
      model = model,
      train_dataloader = loader,
      eval_dataloader = loader,
      algorithms = { HeadFirst({ epochs = 2, is_new = is_new }) },
      progress_bar = false,
    })
    local function changes_in(duration)
      local before, changed = {}, {}
      for name, tensor in pairs(model:state_dict()) do
        before[name] = tensor:clone()
      end
      trainer:fit({ duration = duration })
      for name, tensor in pairs(model:state_dict()) do
        changed[name] = tensor:ne(before[name]):any():item() or nil
      end
      return changed
    end
    assert.are.same({ ["fc.weight"] = true, ["fc.bias"] = true }, changes_in("2ep"))
    local changed = changes_in("1ep")
    assert.is_true(changed["conv1.weight"] and changed["bn1.running_mean"])
  end)
end)
