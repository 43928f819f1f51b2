local Denoiser = require("etude.models.parts.denoiser")
local etude = require("etude")
local image_model = require("etude.models.parts.image_model")
local option = etude.option

local OPTIONS = {
  channels = option.integer({ default = 1, min = 1, doc = "Those of the images." }),
  image_size = option.integer({ default = 28, min = 1, doc = "The side of the samples." }),
  width = option.integer({ default = 16, min = 4, doc = "A multiple of 4." }),
  multipliers = option.list_of(option.integer({ min = 1 }), {
    default = { 1, 2, 4 },
    doc = "Those of the width, at the image's size and after each halving.",
  }),
  steps = option.integer({ default = 1000, min = 1, doc = "The levels of noise." }),
  num_classes = option.integer({ min = 1, doc = "With it, the model is told each image's class." }),
}

---How many images of noise evaluation chooses from.
local EVALUATION_NOISES = 61

---Gives what `loss` gives, as a metric.
local Loss = etude.metric("Loss")

---@param outputs etude.Tensor|etude.models.Denoised
---@param batch etude.Batch
---@return etude.Tensor
local function velocity_error(outputs, batch)
  if etude.is_tensor(outputs) then
    return etude.mse_loss(outputs --[[@as etude.Tensor]], etude.batch_field(batch, "target"))
  end
  return etude.mse_loss(outputs.velocity, outputs.target)
end

---@param outputs etude.Tensor|etude.models.Denoised
---@param batch etude.Batch
---@return etude.Sums
function Loss:measure(outputs, batch)
  return { total = velocity_error(outputs, batch) * #batch.input, count = #batch.input }
end

---@param sums table<string, number>
---@return number
function Loss:finish(sums)
  return sums.total / sums.count
end

---@alias etude.models.Denoised { velocity: etude.Tensor, target: etude.Tensor }

---A diffusion model. As time passes, an image x in [-1, 1] turns into noise e along a quarter
---circle, cos(a) x + sin(a) e, and the network predicts the velocity, cos(a) e - sin(a) x (Salimans
---and Ho, 2022). Unlike the noise, that says much about x even where little of x is left.
---@class etude.models.Diffusion: etude.models.ImageModel
local Diffusion = etude.model("Diffusion", image_model.ImageModel)

---@param options table
function Diffusion:init(options)
  self.family, self.options, self.example_size = "diffusion", options, options.image_size
  self.denoiser = Denoiser(options)
end

---The last time, steps - 1, leaves only noise, and time -1 is the image itself.
---@param time any An integer, or a tensor of them.
---@return any
function Diffusion:angle(time)
  return (time + 1) * (math.pi / 2 / self.options.steps)
end

---Times and noise that are chosen by each image's own pixels. So an image has the same loss in
---every evaluation, in whichever batch it comes.
---@param images etude.Tensor
---@param steps integer
---@return etude.Tensor time
---@return etude.Tensor noise
local function fixed_draws(images, steps)
  local _, channels, height, width = table.unpack(images:shape())
  local mixers = etude.randint(1, 1 << 24, { channels, height, width })
  local noises = etude.randn({ EVALUATION_NOISES, channels, height, width }, images:dtype())
  local hashes = ((images * 255):round():long() * mixers):sum({ 2, 3, 4 })
  return hashes % steps, noises[hashes // steps % EVALUATION_NOISES]
end

---Turns clean images in [0, 1], and their labels in `target`, into a batch for the network.
---@param batch etude.Batch
---@return { input: etude.Tensor, time: etude.Tensor, labels?: etude.Tensor, target: etude.Tensor }
function Diffusion:add_noise(batch)
  local images, steps = self:images_of(batch), self.options.steps
  local time, noise
  if self.training then
    time, noise = etude.randint(0, steps, { #images }), etude.randn_like(images)
  else
    time, noise = etude.with_random_key(0, fixed_draws, images, steps)
  end
  local clean, angle = 2 * images - 1, self:angle(time):reshape({ #images, 1, 1, 1 })
  return {
    input = angle:cos() * clean + angle:sin() * noise,
    time = time,
    labels = self.options.num_classes and etude.batch_field(batch, "target"),
    target = angle:cos() * noise - angle:sin() * clean,
  }
end

---@param batch etude.Batch
---@param name string
---@return etude.Tensor
local function one_for_each_image(batch, name)
  local field = etude.batch_field(batch, name)
  if not etude.is_tensor(field) or field:dim() ~= 1 or #field ~= #batch.input then
    local given = etude.is_tensor(field) and field:describe() or "a " .. type(field)
    local message = "diffusion: %s must hold one value for each of the %d images, but is %s"
    etude.fail(message, name, #batch.input, given)
  end
  return field
end

---A batch with a `time` is noisy already, and gets its velocity. One of clean images gets that of
---`add_noise(batch)`, beside the true one.
---@param batch etude.Batch
---@return etude.Tensor|etude.models.Denoised
function Diffusion:forward(batch)
  local images = self:images_of(batch)
  if batch.time == nil then
    local noisy = self:add_noise(batch)
    return { velocity = self:forward(noisy), target = noisy.target }
  end
  local labels = self.options.num_classes and one_for_each_image(batch, "labels")
  return self.denoiser(images, one_for_each_image(batch, "time"), labels)
end

---@param outputs etude.Tensor|etude.models.Denoised
---@param batch etude.Batch
---@return etude.Tensor
function Diffusion:loss(outputs, batch)
  return velocity_error(outputs, batch)
end

---@param is_train boolean
---@return etude.Metrics
function Diffusion:get_metrics(is_train)
  return is_train and {} or { Loss() }
end

---@return etude.Batch
function Diffusion:example()
  local batch = image_model.ImageModel.example(self)
  batch.time = etude.tensor({ self.options.steps // 2 })
  batch.labels = self.options.num_classes and etude.tensor({ 0 })
  return batch
end

Diffusion.sample = require("etude.models.parts.diffusion_sampler")

---A small U-Net that learns to draw images.
---@param options? table
---@return etude.models.Diffusion
return function(options)
  options = option.resolve("diffusion", OPTIONS, options)
  if options.width % 4 ~= 0 then
    etude.fail("diffusion: width must be a multiple of 4, but is %d", options.width)
  end
  return Diffusion(options)
end
