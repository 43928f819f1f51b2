local command = require("support.command")
local dir = require("pl.dir")
local etude = require("etude")
local json = require("dkjson")
local suite = require("support.suite")

local data = etude.data
local it = suite.it_if(suite.peers and suite.with_images, "needs --peers and the image libraries")

local IMAGES = suite.data .. "/images/"
local PHOTO = IMAGES .. "photo-variants/"

local function resize(size, interpolation, max_size)
  return { name = "Resize", size = size, interpolation = interpolation, max_size = max_size }
end

local function crop(size)
  return { name = "CenterCrop", size = size }
end

local MIRROR = { name = "RandomHorizontalFlip", p = 1 }
local UPSIDE_DOWN = { name = "RandomVerticalFlip", p = 1 }
local CHAINS = {
  { resize(256, "bilinear"), crop(224) },
  { resize(235, "bicubic"), crop(224), MIRROR },
  { resize(100, "nearest") },
  { resize(200, "bilinear", 210) },
  { crop({ 77, 131 }) },
  { crop({ 50, 60 }), resize({ 170, 33 }, "bicubic"), UPSIDE_DOWN, crop({ 21, 30 }) },
  { MIRROR, resize(90, "bilinear"), resize({ 7, 3 }, "bicubic") },
  { resize(64, "bicubic"), crop({ 71, 203 }) },
  { crop(20), { name = "Pad", padding = { 1, 2, 3, 4 }, fill = { 9, 8, 7 } } },
  { crop(20), { name = "Pad", padding = { 5, 6 }, padding_mode = "reflect" } },
  { crop(20), { name = "Pad", padding = 3, padding_mode = "edge" } },
}

local function list_jobs(unpacked)
  local jobs = {}
  local function add(group, folder, pattern, job)
    for _, path in ipairs(dir.getallfiles(folder, pattern)) do
      table.insert(jobs, {
        group = group,
        path = path,
        steps = job.steps,
        mask = job.mask,
        channels = job.channels,
      })
    end
  end
  for _, folder in ipairs({ IMAGES, unpacked }) do
    add("files", folder, "*.jpg", {})
    add("files", folder, "*.png", {})
  end
  for _, steps in ipairs(CHAINS) do
    add("geometry", PHOTO, "*.jpg", { steps = steps })
  end
  add("geometry", PHOTO, "*.jpg", { steps = CHAINS[2], channels = 1 })
  add("geometry", IMAGES .. "exif", "*.jpg", { steps = { MIRROR, crop({ 301, 203 }) } })
  add("geometry", unpacked, "*.jpg", { steps = { crop({ 5, 7 }), resize({ 9, 4 }, "bicubic") } })
  for _, pattern in ipairs({ "*/bas?3p*.png", "*/bas?0g08.png", "*/bas?0g16.png" }) do
    add("masks", unpacked, pattern, { mask = true })
  end
  for _, what in ipairs({ "brightness", "contrast", "saturation", "hue" }) do
    for _, amount in ipairs(what == "hue" and { -0.2, 0.4 } or { 0.6, 1.7 }) do
      local steps = { crop(200), { name = "ColorJitter", [what] = { amount, amount } } }
      add(what == "hue" and "hue" or "colour", PHOTO, "*.jpg", { steps = steps })
    end
  end
  return jobs
end

describe("Images, beside Pillow and torchvision,", function()
  local folder, jobs, expected

  local function run_pillow()
    folder = command.temporary_folder()
    for _, name in ipairs({ "pngsuite", "jpegsuite" }) do
      local archive = IMAGES .. name .. ".tar.gz"
      assert.are.equal(0, (command.execute({ "tar", "-xzf", archive, "-C", folder.path })))
    end
    jobs = list_jobs(folder.path)
    command.output_of({
      suite.torch_python,
      suite.root .. "/tests/lua/images/pillow.py",
      folder:write("jobs.json", json.encode(jobs)),
      folder.path .. "/expected.safetensors",
    })
    expected = etude.load(folder.path .. "/expected.safetensors")
  end

  teardown(function()
    if folder then
      folder:remove()
    end
  end)

  local function levels_of(job)
    if job.mask then
      return data.read_mask(job.path):unsqueeze(1):to("float32")
    end
    return data.read_image(job.path, { transform = job.steps, channels = job.channels }) * 255
  end

  local function compare(group, fewest_jobs, tolerance)
    if not expected then
      run_pillow()
    end
    local count, wrong = 0, {}
    for number, job in ipairs(jobs) do
      if job.group == group then
        local ours, theirs = levels_of(job), expected["job" .. number]:to("float32")
        assert.are.same(theirs:shape(), ours:shape(), job.path)
        local gap = (ours - theirs):abs():max():item()
        if gap > tolerance + 0.001 then
          table.insert(wrong, ("%s %s: %g"):format(job.path, json.encode(job.steps), gap))
        end
        count = count + 1
      end
    end
    assert.are.equal("", table.concat(wrong, "\n"))
    assert.is_true(count >= fewest_jobs)
  end

  it("decode to the same levels, from every file of the collection", function()
    compare("files", 161 + 79 + 8 + 7, 0)
  end)

  it("are resized, cropped, padded and flipped to the same levels", function()
    compare("geometry", 7 * #CHAINS, 0)
  end)

  it("keep the same integers as masks", function()
    compare("masks", 12, 0)
  end)

  it("take the same brightness, contrast and saturation", function()
    compare("colour", 7 * 6, 0)
  end)

  -- Pillow cuts the hue to 8 bits twice, and each step of it is up to 6 levels.
  it("take the same hue, apart from Pillow's rounding", function()
    compare("hue", 7 * 2, 13)
  end)
end)
