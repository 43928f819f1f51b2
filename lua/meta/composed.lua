---@meta
---Sorting, padding, and the operators behind the layers and losses of lua/etude/composed/.

---@alias etude.BinaryLoss fun(logits: etude.Tensor, target: etude.Tensor, options?: etude.BinaryOptions): etude.Tensor
---@alias etude.Dropping { training?: boolean, stream?: integer, scale_by_keep?: boolean }

---@class etude.Sorting
---@field descending? boolean The largest first.

---@class etude.PadOptions
---@field mode? "constant"|"reflect"|"replicate"
---@field value? number|boolean

---@class etude.BinaryOptions
---@field reduction? etude.LossReduction
---@field weight? etude.Operand
---@field pos_weight? etude.Operand

---@class etude.DiceOptions
---@field reduction? etude.LossReduction
---@field ignore_index? integer
---@field include_background? boolean

---@class etude.Operators
---The positions in order of value, by default along the last axis.
---@field argsort fun(x: etude.Tensor, axis?: integer|etude.Sorting, options?: etude.Sorting): etude.Tensor
---The values and their positions, by default along the last axis. Equals keep their order, and NaN
---is the largest.
---@field sort fun(x: etude.Tensor, axis?: integer|etude.Sorting, options?: etude.Sorting): etude.Tensor, etude.Tensor
---The `k` largest values and their positions, by default along the last axis.
---@field topk fun(x: etude.Tensor, k: integer, axis?: integer|table, options?: table): etude.Tensor, etude.Tensor
---@field cumsum fun(x: etude.Tensor, axis: integer): etude.Tensor Running sums.
---@field cumprod fun(x: etude.Tensor, axis: integer): etude.Tensor Running products, without a gradient.
---@field multinomial fun(weights: etude.Tensor, count: integer, options?: { replacement?: boolean }): etude.Tensor
---@field histc fun(x: etude.Tensor, options?: { bins?: integer, min?: number, max?: number }): etude.Tensor
---@field softplus fun(x: etude.Tensor, options?: { beta?: number }): etude.Tensor
---@field chunk fun(x: etude.Tensor, count: integer, axis?: integer): etude.Tensor[]
---@field flip fun(x: etude.Tensor, axes: etude.Axes): etude.Tensor Reverses those axes.
---Adds { left, right, top, bottom, ... }, from the last axis on. A negative amount crops.
---@field pad fun(x: etude.Tensor, amounts: integer[], options?: etude.PadOptions): etude.Tensor

---@class etude.Functions
---@field binary_cross_entropy_with_logits etude.BinaryLoss The cross-entropy of each logit's sigmoid.
---@field dice_loss fun(logits: etude.Tensor, target: etude.Tensor, options?: etude.DiceOptions): etude.Tensor
---@field blur2d fun(x: etude.Tensor, options?: { stride?: etude.Pair }): etude.Tensor
---@field standardize_weight fun(weight: etude.Tensor, options?: { eps?: number }): etude.Tensor
---In training, each run of up to `size` samples has its own statistics. A last one with one value a
---channel joins the one before.
---@field ghost_batch_norm fun(x: etude.Tensor, size: integer, options?: etude.GhostNormOptions): etude.Tensor
---@field dropout2d fun(x: etude.Tensor, p?: number, options?: etude.Dropping): etude.Tensor
---@field drop_path fun(x: etude.Tensor, p?: number, options?: etude.Dropping): etude.Tensor
---Rotary positions, on (batch, heads, positions, width): feature i of the first half and of the
---second turn as a pair, by the position times `base ^ (-i / half)`.
---@field rotary fun(x: etude.Tensor, options?: { base?: number }): etude.Tensor
