---Draws images from a diffusion model, by DDIM or DDPM.
local etude = require("etude")
local option = etude.option

local COUNT = option.integer({ required = true, min = 1 })
local LABELS = option.list_of(option.integer())
local SAMPLE_OPTIONS = {
  steps = option.integer({
    min = 1,
    max = 1000000,
    doc = "Calls of the network: 50, or the model's steps if fewer.",
  }),
  eta = option.number({
    default = 0,
    min = 0,
    max = 1,
    doc = "The fresh noise at each step: 0 is DDIM, and 1 is DDPM.",
  }),
  seed = option.integer({ doc = "Without it, each call gives new images." }),
  labels = option.custom("a tensor, or " .. LABELS.expected, function(value)
    return etude.is_tensor(value) and value or LABELS.accept(value)
  end, { doc = "A class for each image; random by default." }),
}
local DEFAULT_SAMPLE_STEPS = 50

---Takes x from one time to an earlier one (Song et al., 2021, equations 12 and 16).
---@param model etude.models.Diffusion
---@param x etude.Tensor
---@param from integer
---@param to integer
---@param options { eta: number, labels?: etude.Tensor }
---@return etude.Tensor
local function step_back(model, x, from, to, options)
  local time = etude.full({ #x }, from, "int64")
  local velocity = model({ input = x, time = time, labels = options.labels })
  local signal, spread = math.cos(model:angle(from)), math.sin(model:angle(from))
  local clean = (signal * x - spread * velocity):clamp(-1, 1)
  local noise = (x - signal * clean) / spread

  local next_signal, next_spread = math.cos(model:angle(to)), math.sin(model:angle(to))
  local fresh_share = options.eta * math.sqrt(1 - (signal / next_signal) ^ 2) / spread
  if fresh_share > 0 then
    noise = math.sqrt(math.max(1 - fresh_share ^ 2, 0)) * noise + fresh_share * etude.randn_like(x)
  end
  return next_signal * clean + next_spread * noise
end

---@param model etude.models.Diffusion
---@param count integer
---@param options { steps: integer, eta: number, labels?: etude.Tensor }
---@return etude.Tensor
local function draw(model, count, options)
  local own = model.options
  if own.num_classes and not options.labels then
    options.labels = etude.randint(0, own.num_classes, { count })
  end
  local shape = { count, own.channels, own.image_size, own.image_size }
  local x = etude.randn(shape, model.denoiser.stem.weight:dtype())
  for step = options.steps, 1, -1 do
    local from = step * own.steps // options.steps - 1
    local to = (step - 1) * own.steps // options.steps - 1
    x = etude.scope(step_back, model, x, from, to, options)
  end
  return (x + 1) / 2
end

---@param given any A tensor or a list.
---@param classes? integer
---@return etude.Tensor
local function checked_labels(given, classes)
  classes = classes or etude.fail("sample: labels need a model that was made with num_classes")
  ---@cast classes integer
  local labels = etude.is_tensor(given) and given or etude.tensor(given)
  if labels:is_floating_point() or (labels:lt(0) | labels:ge(classes)):any():item() then
    etude.fail("sample: labels must be integers from 0 to %d", classes - 1)
  end
  return labels
end

---New images in [0, 1], as (count, channels, image_size, image_size).
---@param model etude.models.Diffusion
---@param count integer
---@param options? { steps?: integer, eta?: number, seed?: integer, labels?: any }
---@return etude.Tensor
return function(model, count, options)
  count = option.check("sample", "the count", COUNT, count)
  local given, steps = option.resolve("sample", SAMPLE_OPTIONS, options), model.options.steps
  given.steps = given.steps or math.min(DEFAULT_SAMPLE_STEPS, steps)
  if given.steps > steps then
    etude.fail("sample: steps is %d, but the model has only %d", given.steps, steps)
  end
  given.labels = given.labels and checked_labels(given.labels, model.options.num_classes)

  local _ <close> = model:eval_until_closed()
  if given.seed then
    return etude.no_grad(etude.with_random_key, given.seed, draw, model, count, given)
  end
  return etude.no_grad(draw, model, count, given)
end
