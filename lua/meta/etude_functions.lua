---@meta
---The functions of `etude` that are written in C and are not methods too.

---@alias etude.Making fun(shape: integer[], dtype?: etude.Dtype): etude.Tensor
---@alias etude.MakingLike fun(like: etude.Tensor, dtype?: etude.Dtype): etude.Tensor
---@alias etude.LossReduction "mean"|"sum"|"none"

---@class etude.Info
---@field version string
---@field device string
---@field instruction_set string
---@field instruction_sets string[] Those that this processor can run.
---@field libraries string
---@field threads integer
---@field memory_bytes integer
---@field native_bfloat16 boolean Whether products run in bfloat16 itself, and so gain by it.
---@field native_float16 boolean
---@field eager boolean
---@field deterministic_mode boolean
---@field allow_tf32 boolean

---@class etude.Stats
---@field plans_built integer
---@field plans_cached integer
---@field planning_seconds number The CPU time that building plans has taken.
---@field tasks_run integer
---@field launches integer
---@field arena_bytes integer
---@field pool_bytes integer
---@field spare_bytes integer
---@field device_allocations integer
---@field gpu_calls integer Of kernels and libraries, alone or within a graph.
---@field gpu_submissions integer Of a call alone, or of a graph.
---@field gpu_calls_updated integer Within a graph, since their arguments had changed.
---@field host_waits integer For the GPU.
---@field bytes_uploaded integer To the GPU.
---@field bytes_downloaded integer

---@class etude.Settings
---@field device? string
---@field instruction_set? string
---@field threads? integer
---@field eager? boolean

---@class etude.BatchNormOptions
---@field weight? etude.Tensor
---@field bias? etude.Tensor
---@field running_mean? etude.Tensor
---@field running_var? etude.Tensor
---@field num_batches_tracked? etude.Tensor
---@field training? boolean
---@field sync? boolean
---@field momentum? number
---@field eps? number

---@class etude.Functions: etude.Operators
---@field tensor fun(values: table|number|boolean, dtype?: etude.Dtype): etude.Tensor From nested lists.
---@field is_tensor fun(value: any): boolean
---@field zeros etude.Making
---@field ones etude.Making
---@field rand etude.Making Uniform, from 0 up to but not including 1.
---@field randn etude.Making Standard normal.
---@field zeros_like etude.MakingLike
---@field ones_like etude.MakingLike
---@field rand_like etude.MakingLike
---@field randn_like etude.MakingLike
---@field full fun(shape: integer[], value: number|boolean, dtype?: etude.Dtype): etude.Tensor
---@field full_like fun(like: etude.Tensor, value: number|boolean, dtype?: etude.Dtype): etude.Tensor
---@field randint fun(low: integer, high: integer, shape: integer[], dtype?: etude.Dtype): etude.Tensor Below `high`.
---@field randperm fun(count: integer): etude.Tensor The numbers from 0, shuffled.
---@field cat fun(tensors: etude.Tensor[], axis?: integer): etude.Tensor
---@field stack fun(tensors: etude.Tensor[], axis?: integer): etude.Tensor
---@field where fun(condition: etude.Tensor, chosen: etude.Operand, otherwise: etude.Operand): etude.Tensor
---@field linear fun(x: etude.Tensor, weight: etude.Tensor, bias?: etude.Tensor): etude.Tensor
---@field adaptive_avg_pool2d fun(x: etude.Tensor, size: etude.Pair): etude.Tensor
---@field batch_norm fun(x: etude.Tensor, options?: etude.BatchNormOptions): etude.Tensor
---@field is_grad_enabled fun(): boolean
---@field configure fun(settings?: etude.Settings) Tensors that exist move with it.
---@field allow_tf32 fun(on: boolean) Whether a GPU may run float32 products on tensor cores.
---@field find_gpu fun(): string?, string? Describes the GPU, or gives nil and the reason.
---@field deterministic_mode fun(on: boolean) Whether results must not depend on the number of threads.
---@field info fun(): etude.Info
---@field stats fun(): etude.Stats
---@field flush fun() Starts what is on the tape.
---@field synchronize fun() Runs what is on the tape, waits for it, and raises its errors.
---@field now fun(): number Seconds on a clock that never goes back.
local functions = {}

---`arange([start,] stop [, step] [, dtype])` starts at 0 by default, and leaves `stop` out.
---@param ... number|etude.Dtype
---@return etude.Tensor
function functions.arange(...) end

---@param x etude.Tensor Shape (batch, channels, height, width).
---@param weight etude.Tensor Shape (outputs, channels / groups, height, width).
---@param bias? etude.Tensor
---@param options? { stride?: etude.Pair, padding?: etude.Pair, dilation?: etude.Pair, groups?: integer }
---@return etude.Tensor
---@overload fun(x: etude.Tensor, weight: etude.Tensor, options: table): etude.Tensor
function functions.conv2d(x, weight, bias, options) end

---@param x etude.Tensor
---@param window etude.Pair
---@param options? { stride?: etude.Pair, padding?: etude.Pair }
---@return etude.Tensor
function functions.max_pool2d(x, window, options) end

---@param x etude.Tensor
---@param window etude.Pair
---@param options? { stride?: etude.Pair, padding?: etude.Pair, count_include_pad?: boolean }
---@return etude.Tensor
function functions.avg_pool2d(x, window, options) end

---@param x etude.Tensor
---@param p? number 0.5 by default.
---@param options? { training?: boolean, stream?: integer }
---@return etude.Tensor
function functions.dropout(x, p, options) end

---@param logits etude.Tensor Shape (batch, classes, ...).
---@param target etude.Tensor Labels from 0, or floats of the logits' shape.
---@param options? { reduction?: etude.LossReduction, weight?: etude.Tensor, ignore_index?: integer }
---@return etude.Tensor
function functions.cross_entropy(logits, target, options) end

---@param x etude.Tensor
---@param target etude.Tensor
---@param options? { reduction?: etude.LossReduction }
---@return etude.Tensor
function functions.mse_loss(x, target, options) end

---Calls `body`; the tensors that it makes are temporaries, unless it returns or keeps them.
---Without arguments, it gives a value for a `<close>` variable.
---@param body? function
---@param ... any
---@return any ...
function functions.scope(body, ...) end

---Calls `body` without recording gradients, or gives a value for a `<close>` variable.
---@param body? function
---@param ... any
---@return any ...
function functions.no_grad(body, ...) end

---Calls `body` with products in another type, or gives a value for a `<close>` variable.
---@param dtype etude.Dtype
---@param body? function
---@param ... any
---@return any ...
function functions.autocast(dtype, body, ...) end

---The type that the innermost `autocast` has set; float32 outside any.
---@return etude.Dtype
function functions.autocast_dtype() end

---Undoes `no_grad`, in the same two forms.
---@param body? function
---@param ... any
---@return any ...
function functions.enable_grad(body, ...) end
