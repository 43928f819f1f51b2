local augmenting = require("etude.algorithms.parts.augmenting")

---Puts each training image through a few random operations (Cubuk et al., 2020).
---@class RandAugment: etude.Algorithm
---@overload fun(options?: table): RandAugment
local RandAugment = augmenting.define("RandAugment", "default")

RandAugment.functional = {
  randaugment_image = augmenting.functional_form("RandAugment", "randaugment_image"),
}

return RandAugment
