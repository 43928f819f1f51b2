---@meta
---Sorting, padding, and the operators behind the layers and losses of lua/etude/composed/.

---@alias etude.Sorting { descending?: boolean }
---@alias etude.BinaryLoss fun(logits: etude.Tensor, target: etude.Tensor, options?: etude.BinaryOptions): etude.Tensor
---@alias etude.Dropping { training?: boolean, stream?: integer, scale_by_keep?: boolean }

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
---@field argsort fun(x: etude.Tensor, axis?: integer|etude.Sorting, options?: etude.Sorting): etude.Tensor
---@field sort fun(x: etude.Tensor, axis?: integer|etude.Sorting, options?: etude.Sorting): etude.Tensor, etude.Tensor
---@field topk fun(x: etude.Tensor, k: integer, axis?: integer|table, options?: table): etude.Tensor, etude.Tensor
---@field cumsum fun(x: etude.Tensor, axis: integer): etude.Tensor
---@field cumprod fun(x: etude.Tensor, axis: integer): etude.Tensor
---@field multinomial fun(weights: etude.Tensor, count: integer, options?: { replacement?: boolean }): etude.Tensor
---@field histc fun(x: etude.Tensor, options?: { bins?: integer, min?: number, max?: number }): etude.Tensor
---@field softplus fun(x: etude.Tensor, options?: { beta?: number }): etude.Tensor
---@field chunk fun(x: etude.Tensor, count: integer, axis?: integer): etude.Tensor[]
---@field flip fun(x: etude.Tensor, axes: etude.Axes): etude.Tensor
---@field pad fun(x: etude.Tensor, amounts: integer[], options?: etude.PadOptions): etude.Tensor

---@class etude.Functions
---@field binary_cross_entropy_with_logits etude.BinaryLoss
---@field dice_loss fun(logits: etude.Tensor, target: etude.Tensor, options?: etude.DiceOptions): etude.Tensor
---@field blur2d fun(x: etude.Tensor, options?: { stride?: etude.Pair }): etude.Tensor
---@field standardize_weight fun(weight: etude.Tensor, options?: { eps?: number }): etude.Tensor
---@field ghost_batch_norm fun(x: etude.Tensor, size: integer, options?: etude.BatchNormOptions): etude.Tensor
---@field dropout2d fun(x: etude.Tensor, p?: number, options?: etude.Dropping): etude.Tensor
---@field drop_path fun(x: etude.Tensor, p?: number, options?: etude.Dropping): etude.Tensor
---@field rotary fun(x: etude.Tensor, options?: { base?: number }): etude.Tensor
