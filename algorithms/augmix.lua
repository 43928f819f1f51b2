local augmenting = require("etude.algorithms.parts.augmenting")

---Blends each training image with several random variants of itself (Hendrycks et al., 2020).
---@class AugMix: etude.Algorithm
---@overload fun(options?: table): AugMix
local AugMix = augmenting.define("AugMix", "mix")

AugMix.functional = { augmix_image = augmenting.functional_form("AugMix", "augmix_image") }

return AugMix
