-- The methods that change batches, beside Composer's, which are handed the same random choices.
local command = require("support.command")
local etude = require("etude")
local json = require("dkjson")
local suite = require("support.suite")
local functional = etude.functional

local HEIGHT, WIDTH = 12, 20

local function new_cases()
  etude.seed(0)
  local cases = {}
  local images = etude.rand({ 3, 2, HEIGHT, WIDTH }) + 1
  local masks = etude.arange(HEIGHT * WIDTH):reshape(1, HEIGHT, WIDTH):expand(3, HEIGHT, WIDTH)
  local function add(name, options, results, x, y)
    local request = { name = name, options = options }
    request.x, request.y = (x or images):totable(), (y or masks):totable()
    table.insert(cases, { request = request, results = results })
    return cases[#cases]
  end

  local indices = etude.tensor({ 2, 0, 1 })
  local mixed = { functional.mixup_batch(images, masks, { mixing = 0.3, indices = indices }) }
  add("mixup", { mixing = 0.3, indices = indices:totable() }, mixed)

  for _ = 1, 4 do
    local x, y, kept, box = functional.cutmix_batch(images, masks, { indices = indices })
    local bbox = { box[1] - 1, box[2] - 1, box[3], box[4] }
    add("cutmix", { bbox = bbox, indices = indices:totable() }, { x, y, kept })
  end

  for key, length in ipairs({ 0.3, 0.5, 0.6, 1 }) do
    local centre = etude.with_random_key(key, function()
      return { etude.random.integer(0, HEIGHT - 1), etude.random.integer(0, WIDTH - 1) }
    end)
    local cut = etude.with_random_key(key, functional.cutout_batch, images, { length = length })
    add("cutout", { length = length, centre = centre }, { cut })
  end

  for key, share in ipairs({ 0.15, 0.5, 0.9 }) do
    local options = { p_row = share, p_col = 0.85 - share / 2 }
    local cut = { etude.with_random_key(key, functional.colout_batch, images, masks, options) }
    options.orders = etude.with_random_key(key, function()
      return { etude.randperm(HEIGHT):totable(), etude.randperm(WIDTH):totable() }
    end)
    add("colout", options, cut)
  end

  for _, factor in ipairs({ 0.25, 0.5, 0.75, 1 }) do
    for _, mode in ipairs({ "resize", "crop" }) do
      local options = { mode = mode, resize_targets = true }
      local x, y = functional.resize_batch(images, masks, factor, options)
      local first = y[1][1][1]:item()
      local corner = { first // WIDTH, first % WIDTH }
      add("resize", { scale_factor = factor, mode = mode, corner = corner }, { x, y })
    end
  end

  local wide, labels = etude.zeros({ 1, 1, 25, 64 }), etude.arange(1)
  for _, options in ipairs({
    { size_increment = 4 },
    { initial_scale = 0.3, delay_fraction = 0.1, finetune_fraction = 0.35, size_increment = 2 },
  }) do
    local times, shapes = {}, {}
    for step = 1, 41 do
      times[step] = (step - 1) / 40
      local state = { batch = { input = wide } }
      function state.elapsed_duration()
        return times[step]
      end
      local logger = { log_metrics = function() end }
      etude.algorithms.ProgressiveResizing(options):after_dataloader(state, logger)
      shapes[step] = state.batch.input:shape()
    end
    add("resized_shapes", { options = options, times = times }, { shapes }, wide, labels)
  end

  local logits, classes, draws = etude.randn({ 6, 6 }), etude.arange(6), 2000
  for _, keep in ipairs({ 0.34, 0.7 }) do
    local counts, same = etude.zeros({ 6 }), etude.nn.Identity()
    for _ = 1, draws do
      local _, y =
        functional.select_using_loss(logits, classes, same, etude.cross_entropy, { keep = keep })
      counts:add_(y:one_hot(6, "float32"):sum(1))
    end
    local options = { keep = keep, draws = draws }
    add("selected_shares", options, { counts / draws }, logits, classes).tolerance = 0.05
  end

  for interrupt = 0, 3 do
    local moments, answers = {}, {}
    for step = 1, 40 do
      moments[step] = { step / 40, step % 7 }
      local due =
        functional.should_selective_backprop(step / 40, step % 7, { interrupt = interrupt })
      answers[step] = due and 1 or 0
    end
    add("is_due", { moments = moments, interrupt = interrupt }, { answers }, labels, labels)
  end
  return cases
end

describe("The methods that change batches", function()
  suite.it_with_peers("give what Composer's give", function()
    local cases, requests = new_cases(), {}
    for index, case in ipairs(cases) do
      requests[index] = case.request
    end
    local stdout = command.output_of(
      { suite.composer_python, suite.root .. "/tests/algorithms/batch_methods_peer.py" },
      { stdin = json.encode(requests), timeout = 600 }
    )

    local answers = json.decode(stdout)
    for index, case in ipairs(cases) do
      local name = case.request.name .. json.encode(case.request.options)
      for place, result in ipairs(case.results) do
        local own = etude.is_tensor(result) and result or etude.tensor(result)
        local expected = etude.tensor(answers[index][place], "float64")
        assert.are.same(expected:shape(), own:shape(), name)
        local gap = (own:double() - expected):abs():max():item()
        assert.is_true(gap < (case.tolerance or 1e-6), ("%s is off by %g"):format(name, gap))
      end
    end
  end)
end)
