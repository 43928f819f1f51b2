local command = require("support.command")
local dir = require("pl.dir")
local etude = require("etude")
local recipes = require("support.image_recipes")
local suite = require("support.suite")
local tokenizers = require("support.small_tokenizers")

local SENTENCE = "cafe , unable cafe"

-- Runs two batches, and returns the sorted names of the methods and the model that was saved.
local function run_briefly(folder, recipe, arguments)
  local report = recipes.run(folder, recipe, "duration=2ba " .. arguments)
  assert.is_nil(report:find("nan"), report)
  local names = {}
  for name in report:gmatch("%d%. (%a+) %(") do
    table.insert(names, name)
  end
  table.sort(names)
  local model = etude.load_model(folder.path .. "/" .. report:match("\nmodel: (%S+)"))
  return table.concat(names, " "), model
end

-- Each row is a recipe's arguments and the methods that they give. The first is run in a quick test,
-- but not under the sanitizers, where it would take a minute.
local function describe_settings(recipe, write_data, check_model, rows)
  for index, row in ipairs(rows) do
    local test = index == 1 and not suite.sanitized and recipes.it or suite.it_long
    test(("%s trains with %s"):format(recipe, row[1]), function()
      local folder <close> = command.temporary_folder()
      local methods, model = run_briefly(folder, recipe, write_data(folder) .. " " .. row[1])
      assert.are.equal(row[2], methods)
      check_model(model)
    end)
  end
end

local function write_imagenet(folder)
  for channel, class in ipairs({ "n01440764", "n01443537" }) do
    recipes.write_class(folder, "imagenet/train/" .. class, channel, 16)
    recipes.write_class(folder, "imagenet/val/" .. class, channel, 1)
  end
  return "data=imagenet"
end

-- The masks hold the background and the first and last class.
local function write_ade20k(folder)
  local backbone = etude.models.resnet({ depth = 18, num_classes = 2, initializers = {} })
  etude.export(folder.path .. "/backbone", backbone, { format = "transformers" })
  local mask = etude.tensor({ 0, 1, 150, 150 }, "uint8"):expand({ 1, 4, 4 }):clone()
  for split, count in pairs({ training = 8, validation = 1 }) do
    for number = 1, count do
      local name = ("%s/ADE_%08d.png"):format(split, number)
      recipes.write_image(folder, "ade/images/" .. name, etude.rand({ 3, 4, 4 }))
      recipes.write_image(folder, "ade/annotations/" .. name, mask)
    end
  end
  return "data=ade backbone=backbone"
end

local function write_openwebtext(folder)
  for number = 1, 12 do
    folder:write(("web/subset%d/%d.txt"):format(number % 2, number), SENTENCE:rep(20))
  end
  return "data=web"
end

local function write_c4(folder)
  tokenizers.bert(folder)
  local line = ('{"text": "%s", "url": "none"}\n'):format((SENTENCE .. " "):rep(20))
  for _, shard in ipairs({ "train.00003-of-01024", "validation.00000-of-00008" }) do
    local path = folder:write(("en/c4-%s.json"):format(shard), line:rep(12))
    assert.are.equal(0, (command.execute({ "gzip", path })))
  end
  return "data=en tokenizer=bert"
end

-- Each task's header, and a row with T for a text and L for the label.
local GLUE = {
  cola = { nil, "gj04 L * T" },
  mnli = {
    "index p q genre b1 b2 p1 p2 sentence1 sentence2 label1 gold_label",
    "1 2 3 a b c d e T T x L",
  },
  mrpc = { "Quality id1 id2 string1 string2", "L 1 2 T T" },
  qnli = { "index question sentence label", "1 T T L" },
  qqp = { "id qid1 qid2 question1 question2 is_duplicate", "1 2 3 T T L" },
  rte = { "index sentence1 sentence2 label", "1 T T L" },
  sst2 = { "sentence label", "T L" },
  stsb = { "index genre file year old s1 s2 sentence1 sentence2 score", "1 a b c 2 d e T T L" },
}

local function write_glue(folder, task)
  local header, row = table.unpack(GLUE[task], 1, 2)
  local lines = { header and (header:gsub(" ", "\t")) }
  for number = 1, 48 do
    local cells = { T = '"' .. SENTENCE:rep(number % 3 + 1, " "), L = tostring(number % 2) }
    table.insert(lines, (row:gsub(" ", "\t"):gsub("[TL]", cells)))
  end
  assert(dir.makepath(folder.path .. "/" .. task))
  for _, split in ipairs({ "train", task == "mnli" and "dev_matched" or "dev" }) do
    folder:write(("%s/%s.tsv"):format(task, split), table.concat(lines, "\n") .. "\n")
  end
end

describe("the published recipe", function()
  local MILD = "BlurPool ChannelsLast EMA LabelSmoothing ProgressiveResizing"
  describe_settings("imagenet", write_imagenet, function(model)
    assert.are.same({ "n01440764", "n01443537" }, model.classes)
  end, {
    { "setting=mild", MILD },
    { "setting=baseline", "" },
    { "setting=medium", MILD:gsub("Prog", "MixUp Prog") .. " SAM" },
    {
      "setting=hot",
      "BlurPool ChannelsLast ColOut EMA LabelSmoothing MixUp ProgressiveResizing RandAugment SAM "
        .. "StochasticDepth",
    },
    { "depth=101", "" },
    {
      "depth=101 setting=medium",
      "BlurPool ChannelsLast LabelSmoothing MixUp ProgressiveResizing SAM",
    },
  })

  describe_settings("ade20k", write_ade20k, function(model)
    assert.are.equal(150, model.options.num_classes)
  end, {
    { "setting=medium", "ChannelsLast EMA MixUp SAM" },
    { "setting=plain", "" },
    { "setting=optimised", "" },
    { "setting=mild", "ChannelsLast EMA" },
    { "setting=hot", "ChannelsLast EMA MixUp SAM" },
  })

  describe_settings("openwebtext", write_openwebtext, function(model)
    assert.are.equal(4, #model:generate({ 1, 2 }, { max_new_tokens = 2 }))
  end, {
    { "setting=alibi", "Alibi GradientClipping SeqLengthWarmup" },
    { "setting=baseline", "GradientClipping" },
  })

  recipes.it("refuses to resume on other images, or from another backbone", function()
    local folder <close> = command.temporary_folder()
    local arguments = write_ade20k(folder) .. " duration=1ba"
    recipes.run(folder, "ade20k", arguments)
    assert(os.rename(folder.path .. "/backbone", folder.path .. "/other"))
    local other = arguments:gsub("=backbone", "=other")
    recipes.assert_refuses(folder, "ade20k", other, "started from other weights, 'backbone'")

    assert(os.rename(folder.path .. "/other", folder.path .. "/backbone"))
    recipes.write_image(folder, "ade/images/training/new.png", etude.rand({ 3, 4, 4 }))
    recipes.write_image(
      folder,
      "ade/annotations/training/new.png",
      etude.ones({ 1, 4, 4 }, "uint8")
    )
    recipes.assert_refuses(folder, "ade20k", arguments, "other files or classes")
  end)

  suite.it_with_tokenizers("c4 pretrains a model that glue fine-tunes on each task", function()
    local folder <close> = command.temporary_folder()
    local _, masked = run_briefly(folder, "c4", write_c4(folder))
    assert.are.equal("masked", masked.options.task)
    for task in pairs(GLUE) do
      write_glue(folder, task)
      local arguments = "model=runs/bert-baseline-small/transformers setting=%s data=%s"
      local _, model = run_briefly(folder, "glue", arguments:format(task, task))
      assert.are.equal(task == "stsb" and 1 or 2, model.options.num_classes)
    end
  end)
end)
