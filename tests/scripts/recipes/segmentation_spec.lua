local command = require("support.command")
local etude = require("etude")
local recipes = require("support.image_recipes")
local suite = require("support.suite")

-- In points of mIoU. docs/recipes/segmentation.md has the runs that these come from.
local TOLERANCE, LEAST_OF_PYTORCH = 2, 34

local function publish_backbone(path)
  local backbone = etude.models.resnet({ depth = 18, num_classes = 2, initializers = {} })
  local transforms = { etude.data.transforms.Normalize(0.5, 0.25) }
  backbone.preprocessing = { kind = "image", channels = 3, transforms = transforms }
  etude.export(path, backbone, { format = "transformers" })
end

-- Dark on the left and bright on the right, in several widths. The top row is unlabelled.
local function write_pairs(folder, split, count)
  for number = 1, count do
    local width = 32 + 2 * number
    local mask = etude.arange(width):ge(width // 2):byte():expand({ 1, 32, width }):clone()
    recipes.write_image(folder, ("%s/images/%d.png"):format(split, number), mask * 0.8 + 0.1)
    mask:select(2, 1):fill_(255)
    recipes.write_image(folder, ("%s/masks/%d.png"):format(split, number), mask)
  end
end

-- From the masks that `etude predict` writes, in plain counts.
local function predicted_miou(folder, report, split, ignore_index)
  local model, both, either = report:match("\nmodel: (%S+)"), {}, {}
  for _, row in ipairs(recipes.predict(folder, model, split .. "/images", "--masks", "found")) do
    local stem, path = row:match("([^/]+)%.%w+,([^,]+),")
    local truth = etude.data.read_mask(("%s/%s/masks/%s.png"):format(folder.path, split, stem))
    local guesses = etude.data.read_mask(folder.path .. "/" .. path):flatten():totable()
    for pixel, label in ipairs(truth:flatten():totable()) do
      local guess = guesses[pixel]
      if label ~= ignore_index then
        local tally = guess == label and both or either
        either[label], tally[guess] = (either[label] or 0) + 1, (tally[guess] or 0) + 1
      end
    end
  end
  local total, classes = 0, 0
  for label, union in pairs(either) do
    total, classes = total + (both[label] or 0) / union, classes + 1
  end
  return 100 * total / classes
end

local function miou_of(report)
  return tonumber(report:match("mIoU (%S+)"))
end

describe("the segmentation recipe", function()
  recipes.it("trains on images of several sizes, and its model folder scores the same", function()
    local folder <close> = command.temporary_folder()
    publish_backbone(folder.path .. "/published")
    write_pairs(folder, "all/train", 5)
    write_pairs(folder, "all/val", 2)
    local quick = "data=all backbone=published crop=32 head_width=4 duration=3ba interval=1dur "
    local report = recipes.run(folder, "segmentation", quick .. "batch_size=2 ignore_index=255")
    assert.matches("2 classes; 5 images to train on, 2 to score on", report, 1, true)
    assert.matches("right pixels\n[01]%.%d+  all/val/images/[12]%.png\n", report)
    assert.is_near(miou_of(report), predicted_miou(folder, report, "all/val", 255), 0.01)

    recipes.assert_refuses(folder, "segmentation", quick .. "batch_size=1", "at least 2")
  end)

  recipes.it_on_real_data("reaches the mIoU of the same recipe in PyTorch on CamVid", function()
    local folder <close> = command.temporary_folder()
    recipes.unpack(folder, "camvid/camvid-240x180.tar.gz")
    local report = recipes.run(folder, "segmentation", "data=camvid ignore_index=11")
    assert.is_near(miou_of(report), predicted_miou(folder, report, "camvid/val", 11), 0.01)

    local peer = suite.root .. "/tests/scripts/recipes/segmentation_peer.py"
    local theirs = command.output_of(
      { suite.torch_python, peer, "camvid", 11, 11, 0 },
      { cwd = folder.path, timeout = recipes.TIMEOUT }
    )
    assert.is_true(miou_of(theirs) >= LEAST_OF_PYTORCH, theirs)
    assert.is_true(miou_of(report) >= miou_of(theirs) - TOLERANCE, report .. theirs)
  end)
end)
