---The whole state of a run as one tree of plain data and tensors, out and back in.
local errors = require("etude.errors")
local evaluated = require("etude.checkpoints.evaluated")
local history = require("etude.surgery.history")
local listener = require("etude.listener")
local listener_state = require("etude.trainer.listener_state")
local loaders = require("etude.trainer.loaders")
local native = require("etude.native")
local option = require("etude.option")
local replaying = require("etude.checkpoints.replaying")
local tables = require("etude.tables")

local snapshot = {}

local ROLES = { "algorithms", "callbacks", "loggers" }

local RESTORE_OPTIONS = {
  weights_only = option.boolean({ default = false, doc = "Restore only the model." }),
  strict = option.boolean({ default = true, doc = "Refuse missing and unexpected weights." }),
}

---Two listeners of one name are told apart by their order: "EMA", "EMA#2".
---@param objects table[]
---@return string[]
local function keys_of(objects)
  local keys, seen = {}, {}
  for index, object in ipairs(objects) do
    local name = listener.name_of(object)
    seen[name] = (seen[name] or 0) + 1
    keys[index] = seen[name] == 1 and name or ("%s#%d"):format(name, seen[name])
  end
  return keys
end

---@param workload etude.Workload
---@return table
local function take_loop(workload)
  local pass = workload.passes[workload.TRAINING]
  local loader = pass.loader --[[@as etude.QueueLoader]]
  return tables.merge(workload.loop:progress(), {
    previous_timestamp = workload.loop:timestamp("previous_timestamp"),
    fits = workload.fits:state_dict(),
    fitted_microbatch = pass.fitted,
    order = pass.saved_order or pass:describe_order(),
    is_scheduled = workload.optimizers.is_scheduled,
    replay = loaders.reads_queue(loader) and loader:_take_replay() or nil,
  })
end

---@param workload etude.Workload
---@return table
local function take_metrics(workload)
  local pass, train = workload.passes[workload.TRAINING], {}
  for name, metric in pairs(pass.metrics) do
    train[name] = metric:state_dict()
  end
  return { train = train, eval = tables.merge(workload.eval_metrics) }
end

---@param workload etude.Workload
---@return table
function snapshot.take(workload)
  local options, info = workload.options, native.functions.info()
  workload:adopt_model()
  local record, flags =
    history.record(workload.model), workload.optimizers.flags:observe(workload.model)
  local saved = {
    model = workload.model:state_dict(),
    surgery = record[1] and record,
    requires_grad = next(flags) and flags,
    optimizers = {},
    timestamp = workload.loop:timestamp("timestamp"),
    loop = take_loop(workload),
    metrics = take_metrics(workload),
    seed = native.get_seed(),
    run_name = workload.run_name,
    metadata = {
      etude = info.version,
      device = info.device,
      threads = info.threads,
      precision = options.precision,
    },
  }
  for index, optimizer in ipairs(options.optimizers) do
    saved.optimizers[index] = optimizer:state_dict()
  end
  for _, role in ipairs(ROLES) do
    saved[role] = {}
    for index, key in ipairs(keys_of(options[role])) do
      saved[role][key] = listener_state.take(options[role][index], workload.model)
    end
  end
  return saved
end

---@param saved table
---@param name string
---@return table?
local function part(saved, name)
  if saved[name] ~= nil and type(saved[name]) ~= "table" then
    errors.fail("the saved %s must be a table, but is %s", name, errors.describe(saved[name]))
  end
  return saved[name]
end

---@param workload etude.Workload
---@param saved table[]
local function restore_optimizers(workload, saved)
  local optimizers = workload.options.optimizers
  if #saved ~= #optimizers then
    errors.fail(
      "the saved run has %d optimizers and this one %d; load_weights_only skips them",
      #saved,
      #optimizers
    )
  end
  for index, optimizer in ipairs(optimizers) do
    for _, change in ipairs(optimizer:load_state_dict(saved[index]) or {}) do
      table.insert(workload.notices, change)
    end
  end
end

---@param workload etude.Workload
---@param saved table
local function restore_loop(workload, saved)
  workload.loop:set_progress(saved)
  workload.loop:set_timestamp("previous_timestamp", part(saved, "previous_timestamp") or {})
  workload.optimizers.is_scheduled = saved.is_scheduled == true
  workload.fits.saved = part(saved, "fits")
  local pass = workload.passes[workload.TRAINING]
  pass.fitted, pass.saved_order = part(saved, "fitted_microbatch"), saved.order
  if loaders.reads_queue(pass.loader) and part(saved, "replay") then
    local loader = pass.loader --[[@as etude.QueueLoader]]
    loader:_restore_replay(saved.replay)
  end
end

---@param workload etude.Workload
---@param saved table
local function restore_metrics(workload, saved)
  workload.eval_metrics = tables.merge(part(saved, "eval") or {})
  local pass, train = workload.passes[workload.TRAINING], part(saved, "train") or {}
  for _, name in ipairs(pass.metric_names) do
    pass.metrics[name]:load_state_dict(part(train, name) or {})
  end
end

---@param workload etude.Workload
---@param role string
---@param saved table
local function restore_listeners(workload, role, saved)
  local objects, unused = workload.options[role], tables.merge(saved)
  for index, key in ipairs(keys_of(objects)) do
    unused[key] = nil
    if saved[key] ~= nil then
      listener_state.restore(objects[index], saved[key])
    elseif role == "algorithms" then
      table.insert(workload.notices, ("the saved run had no %s, which starts afresh"):format(key))
    end
  end
  local record = history.record(workload.model)
  for _, key in ipairs(role == "algorithms" and tables.sorted_keys(unused) or {}) do
    local has_its_surgery = #replaying.without(record, key) < #record
    if not has_its_surgery then
      local notice = "the saved run had %s, but this one goes on without it"
      table.insert(workload.notices, notice:format(key))
    end
  end
end

---What the tree lacks is left as it is.
---@param workload etude.Workload
---@param saved table
---@param options? { weights_only?: boolean, strict?: boolean }
function snapshot.restore(workload, saved, options)
  options = option.resolve("load_state_dict", RESTORE_OPTIONS, options)
  saved = option.check("load_state_dict", "the state", option.table({ required = true }), saved)
  if part(saved, "model") then
    replaying.apply(workload.model, saved.surgery)
    local weights = options.weights_only and evaluated.weights(saved, workload.model) or saved.model
    workload.model:load_state_dict(weights, { strict = options.strict })
  end
  if options.weights_only then
    return
  end

  workload:adopt_model()
  workload.optimizers.flags:restore(workload.model, part(saved, "requires_grad") or {})
  if part(saved, "optimizers") then
    restore_optimizers(workload, saved.optimizers)
  end
  if part(saved, "timestamp") then
    workload.loop:set_timestamp("timestamp", saved.timestamp)
    restore_loop(workload, part(saved, "loop") or {})
    restore_metrics(workload, part(saved, "metrics") or {})
    workload.has_updated = saved.optimizers ~= nil and workload.state.timestamp.batch > 0
  end
  if saved.seed and saved.seed ~= native.get_seed() then
    table.insert(
      workload.notices,
      ("the saved run's seed, %s, replaces %d"):format(saved.seed, native.get_seed())
    )
    native.set_seed(saved.seed)
    workload.seed = workload.seed and saved.seed
  end
  if not workload.options.run_name and type(saved.run_name) == "string" then
    workload.run_name = saved.run_name
  end
  for _, role in ipairs(ROLES) do
    if part(saved, role) then
      restore_listeners(workload, role, saved[role])
    end
  end
end

return snapshot
