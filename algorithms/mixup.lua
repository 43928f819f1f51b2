local batches = require("etude.algorithms.parts.batches")
local etude = require("etude")
local mixing = require("etude.algorithms.parts.mixing")
local option = etude.option

local ALPHA =
  mixing.alpha_option(0.2, "The two shares are drawn from Beta(alpha, alpha); 0 mixes nothing.")
local FUNCTIONAL_OPTIONS = {
  alpha = ALPHA,
  indices = mixing.INDICES,
  mixing = option.number({
    min = 0,
    max = 1,
    doc = "The partner's share, in place of a random one.",
  }),
}

---The smaller share is the partner's, so that a sample still mostly has its own label.
---@param alpha number
---@return number
local function draw_share(alpha)
  local share = alpha > 0 and etude.random.beta(alpha, alpha) or 0
  return math.min(share, 1 - share)
end

---@param owner string
---@param input etude.Tensor
local function check_input(owner, input)
  if not input:is_floating_point() or input:dim() == 0 then
    etude.fail("%s blends rows of floating-point numbers, but got %s", owner, input:describe())
  end
end

---Blends each sample with another of the batch, and their targets alike (Zhang et al., 2018).
---@class MixUp: etude.Mixer
---@overload fun(options?: table): MixUp
local MixUp = mixing.define("MixUp", { alpha = ALPHA })

---@param input etude.Tensor
---@return etude.Tensor
---@return etude.Mix
function MixUp:mix_input(input)
  check_input("MixUp", input)
  local mix = { kept = 1 - draw_share(self.options.alpha), partners = etude.randperm(#input) }
  return etude.scope(mixing.blend, input, mix), mix
end

MixUp.functional = {}

---@param input etude.Tensor
---@param target etude.Tensor
---@param options? { alpha?: number, indices?: etude.Tensor, mixing?: number }
---@return etude.Tensor mixed
---@return etude.Tensor partners_target
---@return number share The partners'.
function MixUp.functional.mixup_batch(input, target, options)
  options = option.resolve("mixup_batch", FUNCTIONAL_OPTIONS, options)
  batches.check_tensor("mixup_batch", "the input", input)
  check_input("mixup_batch", input)
  mixing.check_rows("mixup_batch", input, target, options.indices)
  local share = options.mixing or draw_share(options.alpha)
  local mix = { kept = 1 - share, partners = options.indices or etude.randperm(#input) }
  return etude.scope(mixing.blend, input, mix), target[mix.partners], share
end

return MixUp
