local command = require("support.command")
local etude = require("etude")
local image_reader = require("etude.preprocessing.image")
local made = require("lua.images.made")
local runs = require("support.runs")
local suite = require("support.suite")

local data, T = etude.data, etude.data.transforms
local it = suite.it_with_images

local DOT = made.png({ { 0 } })

describe("Image data sets", function()
  local folder = command.folder_for_each_test()

  local function at(name)
    return folder.path .. "/" .. name
  end

  local function names_of(dataset)
    local names = {}
    for index = 1, #dataset do
      names[index] = dataset:name(index):sub(#folder.path + 2)
    end
    return names
  end

  local function first_batch(dataset, batch_size)
    local loader = data.Loader(dataset, { batch_size = batch_size or #dataset })
    local next_batch, state, _, closing = loader:batches()
    local _ <close> = closing
    return next_batch(state)
  end

  it("take a class from each folder, and pass over what is hidden or no image", function()
    for _, name in ipairs({ "b/2.png", "b/deep/bare", "a/1.JPG", "a/.3.png", ".git/4.png" }) do
      folder:write(name, DOT)
    end
    folder:write("a/._1.JPG", "a resource fork")
    folder:write("a/notes.txt", "taken on Monday")
    assert(os.execute(("ln -s .. %s"):format(command.quote(at("b/up")))))
    local dataset = data.ImageFolder(folder.path)
    assert.are.same({ "a/1.JPG", "b/2.png", "b/deep/bare" }, names_of(dataset))
    assert.are.same({ "a", "b" }, dataset.classes)
    assert.are.same({ 1, 2 }, dataset:class_counts())
    assert.are.same({ 0, 1, 1 }, first_batch(dataset).target:totable())
    assert.error_matches(function()
      data.ImageFolder(at("a"))
    end, "needs a folder for each class")
  end)

  it("name the bad files up front, and skip them on request", function()
    local jpeg = made.jpeg(made.ramp(4, 4))
    folder:write("a/cut.jpg", jpeg:sub(1, -9))
    folder:write("a/empty.jpg", "")
    folder:write("a/phone", "\0\0\0\24ftypheic\0\0\0\0")
    folder:write("a/sound.jpg", jpeg .. "a phone's own data")
    assert.error_matches(function()
      data.ImageFolder(folder.path)
    end, "3 files cannot be used.*cut.jpg: .*empty.jpg: .*phone: .*skip_bad = true")

    folder:write("a/hollow.jpg", jpeg:sub(1, -9) .. "\255\217")
    local warnings, dataset = runs.warnings(function()
      return data.ImageFolder(folder.path, { skip_bad = true })
    end)
    assert.are.same({ "a/sound.jpg" }, names_of(dataset))
    assert.are.equal(4, #warnings)
    assert.matches("hollow.jpg: the JPEG data is damaged", warnings[3])
  end)

  it("say what to add when samples differ in size, unless they come one at a time", function()
    folder:write("a/1.png", DOT)
    folder:write("a/2.png", made.png(made.ramp(2, 3)))
    for _, transform in ipairs({ T.Resize(2), etude.relu }) do
      local dataset = data.ImageFolder(folder.path, { transform = transform })
      assert.error_matches(function()
        first_batch(dataset)
      end, "2%.png.*add Resize")
      local widths = {}
      for batch in data.Loader(dataset, { batch_size = 1 }):batches() do
        table.insert(widths, batch.input:size(4))
      end
      assert.are.equal(3, widths[2])
    end
  end)

  it("warn if their classes are named like splits", function()
    folder:write("all/train/cat/1.png", DOT)
    folder:write("all/bus/1.png", DOT)
    local function open()
      data.ImageFolder(at("all"))
    end
    assert.are.same({}, runs.warnings(open))
    folder:write("all/Val/cat/1.png", DOT)
    assert.matches("takes 'train' and 'Val' for classes.* open .*all/train", runs.warnings(open)[1])
  end)

  it("are not trained on in another order than the model names its classes", function()
    folder:write("pets/cat/1.png", DOT)
    folder:write("pets/dog/1.png", DOT)
    local model = etude.Classifier(etude.nn.Linear(1, 2))
    model.classes = { "dog", "cat" }
    local function start(options)
      local loader = data.Loader(data.ImageFolder(at("pets"), options), { batch_size = 2 })
      etude.Trainer({ model = model, train_dataloader = loader }):close()
    end
    assert.error_matches(start, "'cat' has another number in the training data than in model")
    start({ classes = model.classes })
  end)

  it("warn when a model is saved with a transform that cannot be stored", function()
    folder:write("pets/cat/1.png", DOT)
    local model = etude.Regressor(etude.nn.Flatten())
    local function warnings_with(transform)
      local pets = data.ImageFolder(at("pets"), { transform = transform })
      return runs.warnings(function()
        etude.save_model(at("model"), model, { dataset = pets })
      end)
    end
    assert.are.same({}, warnings_with(T.Resize({ 2, 2 })))
    assert.matches("images cannot be predicted", warnings_with(T.RandomCrop(2))[1])
    model.preprocessing = { kind = "image", transforms = { T.Resize({ 2, 2 }) } }
    local function invert(image)
      return 1 - image
    end
    assert.matches("the model's own is stored instead", warnings_with(invert)[1])
  end)

  it("row 26: match classes by name when trained on a, b, c and validated on b, c", function()
    for level, name in ipairs({ "a", "b", "c" }) do
      folder:write("train/" .. name .. "/1.png", made.png({ { level - 1 } }))
    end
    folder:write("val/b/1.png", made.png({ { 1 } }))
    folder:write("val/c/1.png", made.png({ { 2 } }))
    local train = data.ImageFolder(at("train"))
    local told = data.ImageFolder(at("val"), { classes = train.classes })
    assert.are.same({ 1, 2 }, first_batch(told).target:totable())
    assert.are.same({ 0, 1, 1 }, told:class_counts())

    local Oracle = etude.model("Oracle")
    function Oracle:init()
      self.unused, self.metrics = etude.nn.Linear(1, 1), { etude.metrics.Accuracy() }
    end
    function Oracle.forward(_, batch)
      return -(batch.input:flatten(2) * 255 - etude.tensor({ 0.0, 1.0, 2.0 })):abs()
    end
    function Oracle.loss(_, outputs, batch)
      return etude.cross_entropy(outputs, batch.target)
    end
    local function evaluate()
      local trainer <close> = etude.Trainer({
        model = Oracle(),
        train_dataloader = data.Loader(train, { batch_size = 2 }),
        eval_dataloader = data.Loader(data.ImageFolder(at("val")), { batch_size = 2 }),
      })
      return trainer:eval().eval.accuracy
    end
    assert.are.equal(1, evaluate())
    folder:write("val/C/1.png", DOT)
    assert.error_matches(evaluate, "val/C/1.png.* 'C'; did you mean 'c'")
  end)

  it("split each class by a seed, and give each part its own transform", function()
    for index = 1, 22 do
      folder:write(("%s/%d.png"):format(index <= 20 and "common" or "rare", index), DOT)
    end
    local all = data.ImageFolder(folder.path)
    local train, rest = all:split(0.8)
    assert.are.same({ { 16, 1 }, { 4, 1 } }, { train:class_counts(), rest:class_counts() })
    local joined = table.move(names_of(rest), 1, #rest, #train + 1, names_of(train))
    table.sort(joined)
    assert.are.same(names_of(all), joined)
    assert.are.same(names_of(train), names_of(all:split(0.8, { seed = 0 })))
    assert.are_not.same(names_of(train), names_of(all:split(0.8, { seed = 1 })))
    assert.are.equal(5, rest:with_transform(T.Resize(5)):get(1).input:size(2))
    assert.are.equal(1, rest:get(1).input:size(2))
  end)

  it("read no file twice with a cache, but keep to its bound", function()
    local function survivors(cache)
      for index = 1, 4 do
        folder:write(("a/%d.png"):format(index), made.png(made.ramp(100, 100)))
      end
      local dataset, count = data.ImageFolder(folder.path, { cache = cache }), 0
      first_batch(dataset)
      for index = 1, 4 do
        assert(os.remove(dataset:name(index)))
        count = count + (pcall(dataset.get, dataset, index) and 1 or 0)
      end
      return count
    end
    assert.are.same({ 0, 2, 4 }, { survivors(false), survivors(70000 / 2 ^ 20), survivors(true) })
  end)

  it("pair images with masks, whose ignored value becomes -1", function()
    folder:write("all/1.jpg", made.png({ { 9, 9, 9 } }))
    folder:write("all/1_m.png", made.png({ { 1, 255, 1 } }))
    local function open(options)
      options.mask_suffix, options.classes = "_m", { "sky", "road" }
      return data.ImagePairs(at("all"), at("all"), options)
    end
    local dataset = open({ ignore_index = 255 })
    assert.are.same({ { { 1, -1, 1 } } }, first_batch(dataset).target:totable())
    assert.are.same({ 0, 2 }, dataset:class_counts())
    assert.error_matches(function()
      first_batch(open({}))
    end, "1_m.png: .*set ignore_index = 255")

    folder:write("all/2.jpg", DOT)
    assert.error_matches(function()
      open({})
    end, "2.jpg: it has no mask")
    folder:write("all/2_m.png", made.png({ { 0, 0 } }))
    local warnings, sound = runs.warnings(function()
      return open({ ignore_index = 255, skip_bad = true })
    end)
    assert.matches("2_m.png: the mask is 2 wide and 1 high, but its image is 1 wide", warnings[1])
    assert.are.equal(1, #sound)
  end)

  it("read CIFAR's binary files", function()
    local planes = "\9" .. ("\1"):rep(1023) .. ("\2"):rep(1024) .. ("\3"):rep(1024)
    folder:write("cifar-10-batches-bin/test_batch.bin", "\7" .. planes .. "\4" .. planes)
    folder:write("cifar-10-batches-bin/batches.meta.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n\n")
    local dataset = data.cifar10("test", folder.path)
    local batch = first_batch(dataset)
    local red, green, blue = table.unpack(made.levels(batch.input)[2])
    assert.are.same({ 9, 1, 2, 3 }, { red[1][1], red[1][2], green[32][1], blue[32][32] })
    assert.are.same({ { 7, 4 }, "j" }, { batch.target:totable(), dataset.classes[10] })

    folder:write("train.bin", "\19\99" .. planes)
    local fine = data.cifar100("train", { folder = folder.path, transform = T.CenterCrop(2) })
    assert.are.same({ 99, 2 }, { fine:get(1).target, fine:get(1).input:size(2) })
    folder:write("train.bin", "\19\99" .. planes .. "\1")
    assert.error_matches(function()
      data.cifar100("train", folder.path)
    end, "train.bin: record 2 is cut short")
  end)

  it("transform IDX files", function()
    folder:write("t10k-images-idx3-ubyte", string.pack(">xxBBI4I4I4", 8, 3, 1, 1, 2) .. "\5\6")
    folder:write("t10k-labels-idx1-ubyte", string.pack(">xxBBI4", 8, 1, 1) .. "\3")
    local options = { folder = folder.path, transform = T.RandomHorizontalFlip(1) }
    local batch = first_batch(data.mnist("test", options))
    assert.are.same(
      { { { { { 6, 5 } } } }, { 3 } },
      { made.levels(batch.input), batch.target:totable() }
    )
  end)

  it("describe a fixed transform, which a reader and another data set then repeat", function()
    for index = 1, 3 do
      folder:write(("a/%d.png"):format(index), made.png(made.ramp(5, 4 + index)))
    end
    local transform = { T.Resize(4), T.CenterCrop(3), T.Normalize({ 0.1, 0.2, 0.3 }, 0.5) }
    local dataset = data.ImageFolder(folder.path, { transform = transform })
    local expected = first_batch(dataset).input:totable()
    assert.are.same({ kind = "image", channels = 3, transforms = transform }, dataset.preprocessing)
    assert.are.same(
      expected,
      first_batch(dataset:with_transform(dataset.preprocessing)).input:totable()
    )
    assert.is_nil(dataset:with_transform(T.RandomCrop(3)).preprocessing)

    local reader, seen = image_reader(dataset.preprocessing), {}
    for batch, names in reader:batches({ folder.path }, 2) do
      table.insert(seen, { batch.input:totable(), names })
    end
    assert.are.same({ { expected[3] }, { at("a/3.png") } }, seen[2])
    assert.are.same({ 1, 3, 3, 3 }, reader:example().input:shape())
  end)

  it("are read for prediction in runs of one size where the preprocessing fixes none", function()
    for index, width in ipairs({ 2, 2, 2, 3 }) do
      folder:write(("a/%d.png"):format(index), made.png(made.ramp(1, width)))
    end
    local reader, shapes = image_reader(data.ImageFolder(folder.path).preprocessing), {}
    for batch in reader:batches({ at("a") }, 2) do
      table.insert(shapes, batch.input:shape())
    end
    assert.are.same({ { 2, 3, 1, 2 }, { 1, 3, 1, 2 }, { 1, 3, 1, 3 } }, shapes)
    assert.are.same({ 1, 3, 1, 2 }, reader:example().input:shape())
    assert.error_matches(function()
      image_reader({ kind = "image", transforms = { T.RandomCrop(3) } })
    end, "no random transform")
  end)
end)
