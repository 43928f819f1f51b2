local command = require("support.command")
local etude = require("etude")
local json = require("dkjson")
local suite = require("support.suite")

local DRAWS = 3000
local FACTORS = { 0, 0.37, 1, 1.9, 8.3 }
local AMOUNTS = {
  { "autocontrast", {} },
  { "equalize", {} },
  { "posterize", { 0, 1, 4, 8 } },
  { "solarize", { 0, 100, 256 } },
  { "rotate", { -29, -7, 0, 1, 13, 30, 90, 180 } },
  { "shear_x", { -0.27, 0.003, 0.113 } },
  { "shear_y", { -0.27, 0.003, 0.113 } },
  { "translate_x", { -4, 0, 7, 100 } },
  { "translate_y", { -4, 0, 7 } },
  { "color", FACTORS },
  { "contrast", FACTORS },
  { "brightness", FACTORS },
  { "sharpness", FACTORS },
}

local function new_cases()
  local fixed, random = {}, {}
  local function add_random(name, options)
    table.insert(random, { name = name, options = options })
  end
  for _, row in ipairs(AMOUNTS) do
    local name, amounts = table.unpack(row)
    for place = 1, math.max(#amounts, 1) do
      table.insert(fixed, { name = name, amount = amounts[place] })
    end
    for _, member in ipairs({ name, amounts == FACTORS and name .. "_original" or nil }) do
      add_random("randaugment_image", { severity = 7, depth = 1, augmentation_set = { member } })
    end
  end
  for _, set in ipairs({ "all", "safe", "original" }) do
    add_random("randaugment_image", { augmentation_set = set })
  end
  add_random("augmix_image", { augmentation_set = "all" })
  add_random("augmix_image", { augmentation_set = "safe", severity = 8, depth = 1, alpha = 0.3 })
  return fixed, random
end

describe("RandAugment and AugMix", function()
  suite.it_with_peers("have Pillow's operations, and draw them as Composer does", function()
    etude.seed(0)
    local images = {
      etude.randint(20, 200, { 3, 9, 14 }),
      (etude.rand({ 3, 37, 50 }):square() * 230 + 9):long(),
      etude.randint(0, 256, { 1, 28, 28 }),
      etude.full({ 1, 1, 2 }, 77):long(),
    }
    local fixed, random = new_cases()
    local request = { images = {}, fixed = fixed, random = random, draws = DRAWS }
    for index, image in ipairs(images) do
      request.images[index] = image:totable()
    end
    local stdout = command.output_of(
      { suite.composer_python, suite.root .. "/tests/algorithms/augmentations_peer.py" },
      { stdin = json.encode(request), timeout = 600 }
    )
    local answer = json.decode(stdout)

    for number, image in ipairs(images) do
      for index, case in ipairs(fixed) do
        local step = etude.data.transforms.Operation(case.name, case.amount)
        local levels = (etude.data.transform_image(image / 255, step) * 255):round()
        local wrong = levels:ne(etude.tensor(answer.fixed[number][index])):sum():item()
        assert.are.equal(0, wrong, json.encode(case) .. " on image " .. number)
      end
    end

    -- Chance alone parts two such means by 0.026 deviations. Composer rounds AugMix down.
    local copies = images[1]:byte():unsqueeze(1):expand(DRAWS, 3, 9, 14)
    for index, case in ipairs(random) do
      local draws = etude.functional[case.name](copies, case.options):float()
      local mean = etude.tensor(answer.random[index].mean, "float32")
      local std = etude.tensor(answer.random[index].std, "float32")
      mean = mean + (case.name == "augmix_image" and 0.5 or 0)
      local allowed = 0.09 * std:mean():item() + 1e-3
      for name, gap in pairs({ mean = draws:mean(1) - mean, std = draws:std(1) - std }) do
        local size = gap:abs():mean():item()
        local message = ("%s: the %s is off by %g of %g"):format(
          json.encode(case),
          name,
          size,
          allowed
        )
        assert.is_true(size < allowed, message)
      end
    end
  end)
end)
