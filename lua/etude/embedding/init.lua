---The Lua half of the C API: each function here is called from lua/host/.
local Interval = require("etude.interval")
local class = require("etude.class")
local errors = require("etude.errors")
local etude = require("etude")
local loaders = require("etude.trainer.loaders")
local native = require("etude.native")
local on_close = require("etude.on_close")
local option = require("etude.option")
local paths = require("etude.embedding.paths")

local embedding = { get = paths.get, set = paths.set }

local ENDLESS = "1e15ba"
local OPTION_KINDS =
  { boolean = "boolean", integer = "integer", float = "number", string = "string" }

---@param name string
---@param forward fun(...: etude.Tensor): etude.Tensor
---@param backward fun(gradient: etude.Tensor, output: etude.Tensor, ...: etude.Tensor): ...
---@return function
function embedding.operator(name, forward, backward)
  return etude.operator(name, {
    forward = function(...)
      local output = forward(...)
      return output, output, ...
    end,
    backward = backward,
  })
end

---@param name string
---@param apply fun(loop: etude.Loop)
---@param events table<string, true>
---@param defaults table<string, any>
---@param phase? string
---@return table
function embedding.algorithm(name, apply, events, defaults, phase)
  local schema = {}
  for key, default in pairs(defaults) do
    schema[key] = option[OPTION_KINDS[math.type(default) or type(default)]]({ default = default })
  end
  local defined = etude.algorithm(name, schema, { phase = phase })

  local function act(self, state)
    local outer = paths.acting[state]
    local _ <close> = on_close(function()
      paths.acting[state] = outer
    end)
    paths.acting[state] = self
    apply(getmetatable(state).loop)
  end
  for event in pairs(events) do
    defined[event] = act
  end
  return defined
end

---@param source etude.Source
---@return etude.Dataset
function embedding.dataset(source)
  return require("etude.data.source").of_host(source)
end

---@param trainer etude.Trainer
---@return any loader Nil unless its batches come from a queue.
local function queue_loader_of(trainer)
  local loader = trainer._workload.options.train_dataloader
  return loaders.reads_queue(loader) and loader or nil
end

---@param interval any
---@return boolean
local function counts_epochs(interval)
  local time = (Interval.convert(interval) or {}).time
  return time ~= nil and time.unit == "ep" and time.value > 0
end

---What waits for the end of an epoch would never happen.
---@param options table The Trainer's.
local function check_intervals(options)
  if options.save_folder and counts_epochs(options.save_interval) then
    errors.fail("a queue has no epochs, so give a save_interval such as '1000ba'")
  end
  for _, evaluator in ipairs(options.evaluators) do
    if counts_epochs(evaluator.eval_interval or options.eval_interval) then
      errors.fail("a queue has no epochs, so give an eval_interval such as '1000ba', or 0")
    end
  end
end

---@param chunk function
---@param path? string Of its file, beside which it can then require others.
---@return etude.Loop
---@return etude.Trainer
function embedding.run_recipe(chunk, path)
  local beside = path and (path:match("^(.*)/") or ".") .. "/?.lua;"
  if beside and not package.path:find(beside, 1, true) then
    package.path = beside .. package.path
  end
  local trainer = chunk()
  if not class.is_instance(trainer, etude.Trainer) then
    errors.fail(
      "a host's recipe must return an etude.Trainer, but returned %s",
      errors.describe(trainer)
    )
  end
  local options = trainer._workload.options
  for _, evaluator in ipairs(options.evaluators) do
    if loaders.reads_queue(evaluator.dataloader) then
      errors.fail("a queue's loader has no end, so it cannot be an eval_dataloader")
    end
  end
  if queue_loader_of(trainer) then
    trainer.state.max_duration = trainer.state.max_duration or ENDLESS
    if not options.train_subset_num_batches then
      check_intervals(options)
    end
  end
  return trainer._workload.loop, trainer
end

---@param trainer etude.Trainer
---@return etude.NativeQueue? lacking The queue, if that has too few samples, so nothing was done.
function embedding.step(trainer)
  local loader = queue_loader_of(trainer)
  if loader and not trainer._workload.loop:is_finished() and not loader._buffer:gather() then
    return loader._queue
  end
  trainer:_step()
end

---@param trainer etude.Trainer
function embedding.eval(trainer)
  trainer:eval()
end

---@param trainer etude.Trainer
function embedding.close(trainer)
  trainer._workload.loop:interrupt()
  trainer:close()
end

---@param trainer etude.Trainer
---@return etude.Snapshot
function embedding.checkpoint(trainer)
  local state = trainer.state
  local summary = {
    run_name = state.run_name,
    epoch = state.timestamp.epoch,
    batch = state.timestamp.batch,
    sequence = 1,
    weights_only = false,
  }
  local file = require("etude.checkpoints.file")
  return file.snapshot("the checkpoint", state:state_dict(), summary, file.buffers_of(state.model))
end

---@param trainer etude.Trainer
---@param name string For messages.
---@param opened etude.Safetensors
function embedding.load(trainer, name, opened)
  trainer._workload.loop:interrupt()
  local options = { load_path = name, opened = opened, strict_model_weights = true }
  require("etude.checkpoints.loading").load(trainer.state, options)
end

---@param trainer etude.Trainer
---@return etude.FolderContents
local function contents_of(trainer)
  local contents, state = require("etude.serving.contents"), trainer.state
  local loader = queue_loader_of(trainer)
  local dataset = contents.dataset_of(state.evaluators[1] or {})
    or contents.dataset_of({ dataloader = trainer._workload.options.train_dataloader })
  local example = not dataset and (state.batch or loader and loader._queue:example()) or nil
  return contents.of(state.model, { dataset = dataset, example = example })
end

---What the files of a model folder would hold.
---@param trainer etude.Trainer
---@return string manifest
---@return string program
---@return etude.Snapshot weights
---@return etude.Tokenizer?
function embedding.model_files(trainer)
  local _ <close> = trainer.state:use_evaluated_weights()
  local contents = native.with_random_place(0, contents_of, trainer)
  local manifest, program, weights =
    require("etude.serving.folder").encode("the snapshot", contents)
  return manifest, program, weights, contents.tokenizer
end

return embedding
