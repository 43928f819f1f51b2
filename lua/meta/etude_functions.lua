---@meta
---The functions of `etude` that are written in C and are not methods too.

---@alias etude.Making fun(shape: integer[], dtype?: etude.Dtype): etude.Tensor # In float32 by default.

---In the shape of another tensor, and by default its type.
---@alias etude.MakingLike fun(like: etude.Tensor, dtype?: etude.Dtype): etude.Tensor

---@alias etude.LossReduction "mean"|"sum"|"none"

---@class etude.Info
---@field version string Etude's.
---@field device string Where the engine runs.
---@field instruction_set string The one in use.
---@field instruction_sets string[] Those that this processor can run.
---@field libraries string Those that the device computes with.
---@field threads integer For computing.
---@field memory_bytes integer The device's.
---@field native_bfloat16 boolean Whether products run in bfloat16 itself, and so gain by it.
---@field native_float16 boolean Whether products run in float16 itself.
---@field eager boolean Whether each operator runs alone and at once.
---@field deterministic_mode boolean Whether that setting is on.
---@field allow_tf32 boolean Whether that setting is on.

---@class etude.Stats
---@field plans_built integer Since the start.
---@field plans_cached integer Those that are kept now.
---@field planning_seconds number The CPU time that building plans has taken.
---@field tasks_run integer Nodes of the tape that have run.
---@field launches integer Of a node, or of a fused group.
---@field arena_bytes integer The memory for a step's temporaries.
---@field pool_bytes integer The memory of the tensors outside the arena.
---@field spare_bytes integer Freed blocks that are kept for reuse.
---@field device_allocations integer How often the device has been asked for memory.
---@field gpu_calls integer Of kernels and libraries, alone or within a graph.
---@field gpu_submissions integer Of a call alone, or of a graph.
---@field gpu_calls_updated integer Within a graph, since their arguments had changed.
---@field host_waits integer For the GPU.
---@field bytes_uploaded integer To the GPU.
---@field bytes_downloaded integer From the GPU.

---@class etude.Settings
---@field device? string "cpu", "gpu", or the slow and plain "reference". It wins over `ETUDE_DEVICE`.
---@field instruction_set? string One of `info.instruction_sets`, instead of the best. It wins over `ETUDE_ISA`.
---@field threads? integer For computing. It wins over `ETUDE_THREADS`.
---@field eager? boolean Runs each operator alone and at once, for debugging, as `ETUDE_EAGER=1` does.

---@class etude.GhostNormOptions
---@field weight? etude.Tensor A gain for each channel.
---@field bias? etude.Tensor A shift for each channel.
---@field running_mean? etude.Tensor Training updates it, and evaluation uses it.
---@field running_var? etude.Tensor As `running_mean`, for the variance.
---@field num_batches_tracked? etude.Tensor Counts the updates of the running statistics.
---@field training? boolean Uses the batch's own statistics; false by default.
---@field momentum? number The batch's share of the running statistics; 0.1 by default.
---@field eps? number Added to the variance; 1e-5 by default.

---@class etude.BatchNormOptions: etude.GhostNormOptions
---@field sync? boolean Uses the samples of all ranks.

---@class etude.ConvOptions
---@field stride? etude.Pair 1 by default.
---@field padding? etude.Pair On each side; 0 by default.
---@field dilation? etude.Pair 1 by default.
---@field groups? integer Sets of channels that do not mix; 1 by default.

---@class etude.PoolOptions
---@field stride? etude.Pair The window by default.
---@field padding? etude.Pair On each side; 0 by default.

---@class etude.AveragePoolOptions: etude.PoolOptions
---@field count_include_pad? boolean Whether padding counts as zeros; true by default.

---@class etude.DropoutOptions
---@field training? boolean False drops nothing.
---@field stream? integer Keeps one layer's masks apart from others'.

---@class etude.LossOptions
---@field reduction? etude.LossReduction "mean" by default.

---@class etude.CrossEntropyOptions: etude.LossOptions
---@field weight? etude.Tensor One for each class.
---@field ignore_index? integer A label that does not count; -100 by default.

---@class etude.Functions: etude.Operators
---From a number or nested lists: int64 from Lua integers, and float32 if one is a float.
---@field tensor fun(values: table|number|boolean, dtype?: etude.Dtype): etude.Tensor
---@field is_tensor fun(value: any): boolean Whether the value is a tensor.
---@field zeros etude.Making
---@field ones etude.Making
---@field rand etude.Making Uniform, from 0 up to but not including 1.
---@field randn etude.Making Standard normal.
---@field zeros_like etude.MakingLike
---@field ones_like etude.MakingLike
---@field rand_like etude.MakingLike
---@field randn_like etude.MakingLike
---@field full fun(shape: integer[], value: number|boolean, dtype?: etude.Dtype): etude.Tensor One value throughout.
---One value, in the shape of another tensor.
---@field full_like fun(like: etude.Tensor, value: number|boolean, dtype?: etude.Dtype): etude.Tensor
---Integers from `low` up to but not including `high`.
---@field randint fun(low: integer, high: integer, shape: integer[], dtype?: etude.Dtype): etude.Tensor
---@field randperm fun(count: integer): etude.Tensor The numbers from 0, shuffled.
---Joins tensors along an axis, by default the first.
---@field cat fun(tensors: etude.Tensor[], axis?: integer): etude.Tensor
---Joins tensors along a new axis, by default the first.
---@field stack fun(tensors: etude.Tensor[], axis?: integer): etude.Tensor
---Chooses element by element.
---@field where fun(condition: etude.Tensor, chosen: etude.Operand, otherwise: etude.Operand): etude.Tensor
---Multiplies the last axis by a weight of shape (outputs, inputs).
---@field linear fun(x: etude.Tensor, weight: etude.Tensor, bias?: etude.Tensor): etude.Tensor
---@field adaptive_avg_pool2d fun(x: etude.Tensor, size: etude.Pair): etude.Tensor Averages images down to that size.
---Normalises each channel, on axis 2, over all other axes.
---@field batch_norm fun(x: etude.Tensor, options?: etude.BatchNormOptions): etude.Tensor
---@field is_grad_enabled fun(): boolean Whether gradients are being recorded.
---Changes the engine. What it is not given stays, and the tensors that exist move with it.
---@field configure fun(options?: etude.Settings)
---@field allow_tf32 fun(on: boolean) Whether a GPU may run float32 products on tensor cores.
---@field find_gpu fun(): string?, string? Describes the GPU, or gives nil and the reason.
---@field deterministic_mode fun(on: boolean) Whether results must not depend on the number of threads.
---@field info fun(): etude.Info Describes the engine.
---@field stats fun(): etude.Stats Gives the engine's counters.
---@field flush fun() Starts what is on the tape.
---@field synchronize fun() Runs what is on the tape, waits for it, and raises its errors.
---@field now fun(): number Seconds on a clock that never goes back.
local functions = {}

---`arange([start,] stop [, step] [, dtype])` starts at 0 by default, and leaves `stop` out.
---@param ... number|etude.Dtype
---@return etude.Tensor
function functions.arange(...) end

---Convolves images.
---@param x etude.Tensor Shape (batch, channels, height, width).
---@param weight etude.Tensor Shape (outputs, channels / groups, height, width).
---@param bias? etude.Tensor
---@param options? etude.ConvOptions
---@return etude.Tensor
---@overload fun(x: etude.Tensor, weight: etude.Tensor, options: table): etude.Tensor
function functions.conv2d(x, weight, bias, options) end

---The largest value in each window.
---@param x etude.Tensor
---@param window etude.Pair
---@param options? etude.PoolOptions
---@return etude.Tensor
function functions.max_pool2d(x, window, options) end

---The mean of each window.
---@param x etude.Tensor
---@param window etude.Pair
---@param options? etude.AveragePoolOptions
---@return etude.Tensor
function functions.avg_pool2d(x, window, options) end

---Zeroes each element with the chance `p`, and divides the rest by 1 - p.
---@param x etude.Tensor
---@param p? number 0.5 by default.
---@param options? etude.DropoutOptions
---@return etude.Tensor
function functions.dropout(x, p, options) end

---The negative log of the softmax at the target. Its mean carries the targets' weight as `count`.
---@param logits etude.Tensor Shape (batch, classes, ...).
---@param target etude.Tensor Labels from 0, or floats of the logits' shape.
---@param options? etude.CrossEntropyOptions
---@return etude.Tensor
function functions.cross_entropy(logits, target, options) end

---The squared error.
---@param x etude.Tensor
---@param target etude.Tensor
---@param options? etude.LossOptions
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
