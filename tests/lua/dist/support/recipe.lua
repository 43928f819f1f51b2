-- Usage: recipe.lua [EVENT BATCH RANK DEED]. Trains, saves into ./saved, and prints its weights. The
-- deed is Lua, which that rank does at that event, unless the file ./done exists.
local etude = require("etude")
local data, dist, nn = etude.data, etude.dist, etude.nn
local event, batch, rank, deed = ...

local function own_id()
  local status <close> = assert(io.open("/proc/self/stat"))
  return status:read("n")
end

local function signal(name, id)
  os.execute(("kill -%s %d"):format(name, id or own_id()))
end

local function parent_of(id)
  local status <close> = assert(io.open(("/proc/%d/status"):format(id)))
  return tonumber(status:read("a"):match("PPid:%s*(%d+)"))
end

-- A rank has a watcher, which has mpirun, which has the command.
local function ancestor(steps)
  return steps == 0 and own_id() or parent_of(ancestor(steps - 1))
end

local meddler = {}
meddler[event or "fit_start"] = function(_, state)
  local is_due = state.timestamp.batch == tonumber(batch or "") and not io.open("done")
  if is_due and (rank == "all" or tonumber(rank) == dist.rank()) then
    local _ <close> = rank ~= "all" and io.open("done", "w")
    local names = { state = state, etude = etude, signal = signal, ancestor = ancestor }
    assert(load(deed, "=deed", "t", setmetatable(names, { __index = _G })))()
  end
end

local rows = etude.randn({ 24, 8 })
local loader =
  data.Loader(data.tensors({ input = rows, target = rows }), { batch_size = 6, shuffle = true })
local trainer = etude.Trainer({
  model = etude.Regressor(nn.Sequential({ nn.Linear(8, 64), nn.Dropout(0.1), nn.Linear(64, 8) })),
  train_dataloader = loader,
  eval_dataloader = loader,
  optimizers = etude.optim.AdamW({ lr = 0.01 }),
  max_duration = "3ep",
  callbacks = { meddler },
  parallelism_config = { fsdp = { min_num_params = 64 } },
  dist_timeout = tonumber(os.getenv("PATIENCE") or "60"),
  save_folder = "saved",
  save_interval = "3ba",
  run_name = not os.getenv("RUN_NAME") and "run" or nil,
  autoresume = not os.getenv("RUN_NAME"),
  progress_bar = false,
})
local first = trainer.state.timestamp.batch
trainer:fit()
print(("from %d to %a"):format(first, trainer.state.model.module[1].weight:sum():item()))
