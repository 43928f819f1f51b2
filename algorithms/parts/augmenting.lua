---Makes a method of a native transform, which RandAugment and AugMix both are.
local batches = require("etude.algorithms.parts.batches")
local etude = require("etude")

local augmenting = {}

---@param name string Of both the transform and the method, which has its options.
---@param phase string Decides the order among the inserted transforms.
---@return any
function augmenting.define(name, phase)
  local Augmenter = etude.algorithm(name, etude.data.transform_options(name), { phase = phase })

  function Augmenter:setup()
    self._step = etude.data.transforms[name](self.options)
  end

  ---@param state etude.State
  ---@return boolean acted
  function Augmenter:fit_start(state)
    return state:insert_transform(self._step)
  end

  return Augmenter
end

---@param image etude.Tensor
---@param step table
---@return etude.Tensor
local function augment(image, step)
  if image:dtype() == "uint8" then
    return (augment(image / 255, step) * 255):round():byte()
  end
  return (etude.data.transform_image(image, step))
end

---@param name string The transform's.
---@param owner string The function's.
---@return fun(images: etude.Tensor, options?: table): etude.Tensor
function augmenting.functional_form(name, owner)
  return function(images, options)
    batches.check_images(owner, images, true)
    options = etude.option.resolve(owner, etude.data.transform_options(name), options)
    local step = etude.data.transforms[name](options)
    if images:dim() == 3 then
      return augment(images, step)
    end
    local augmented = {}
    for row = 1, #images do
      augmented[row] = augment(images[row], step)
    end
    return etude.stack(augmented)
  end
end

return augmenting
