---LowPrecisionLayerNorm: under mixed precision, layer norms take and give 16 bits.
local etude = require("etude")
local low_precision = require("etude.algorithms.parts.low_precision")

return low_precision(etude.nn.LayerNorm)
