-- A run of a few milliseconds that has every kind of state: weights, running statistics, moments,
-- a shuffled order and dropout. It has 4 batches in an epoch.
local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local suite = require("support.suite")
local tables = require("etude.tables")
local utils = require("pl.utils")

local nn = etude.nn
local small_run = {}

function small_run.model(classes)
  local layers = { nn.Linear(6, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.2) }
  layers[#layers + 1] = nn.Linear(16, classes or 3)
  return etude.Classifier(nn.Sequential(layers))
end

function small_run.loader(shuffle)
  local inputs, targets = {}, {}
  for row = 1, 32 do
    inputs[row], targets[row] = {}, row % 3
    for column = 1, 6 do
      inputs[row][column] = math.sin(row * column) + row % 3
    end
  end
  local samples = { input = etude.tensor(inputs), target = etude.tensor(targets) }
  return etude.data.Loader(etude.data.tensors(samples), { batch_size = 8, shuffle = shuffle })
end

-- `folder` is where it saves, if anywhere.
function small_run.trainer(folder, options)
  etude.seed(0)
  return etude.Trainer(tables.merge({
    run_name = "small",
    model = small_run.model(),
    train_dataloader = small_run.loader(true),
    optimizers = etude.optim.AdamW({ lr = 0.01 }),
    max_duration = "2ep",
    progress_bar = false,
    save_folder = folder,
    save_filename = "{batch}.safetensors",
    save_latest_filename = "latest",
    save_best_filename = "best",
  }, options or {}))
end

function small_run.weights(trainer)
  local values = {}
  for name, tensor in pairs(trainer.state.model:state_dict()) do
    values[name] = tensor:totable()
  end
  return values
end

-- Trains to the end, and returns the weights.
function small_run.fit(folder, options)
  local trainer <close> = small_run.trainer(folder, options)
  trainer:fit()
  return small_run.weights(trainer)
end

-- Trains until the batch after `batch` is about to start, and fails there.
function small_run.crash_after(batch, folder, options)
  local crash = {}
  function crash.batch_start(_, state)
    assert(state.timestamp.batch < batch, "planned crash")
  end
  options = tables.merge(options or {})
  options.callbacks = { crash, table.unpack(options.callbacks or {}) }
  local _, problem = pcall(small_run.fit, folder, options)
  assert(tostring(problem):find("planned crash"), problem)
end

-- The names in a folder without the suffix, and each link's target after an arrow.
function small_run.listing(folder)
  local _, listed = command.execute({ "find", folder, "-mindepth", "1", "-printf", "%P>%l\n" })
  local names = {}
  for line in listed:gsub(">\n", "\n"):gsub("%.safetensors", ""):gmatch("[^\n]+") do
    names[#names + 1] = line ~= ".lock" and line or nil
  end
  table.sort(names)
  return table.concat(names, " ")
end

-- Returns the warnings that a function gives, one to a line, and then its result.
function small_run.warnings_of(action)
  local warnings, result = runs.warnings(action)
  return table.concat(warnings, "\n"), result
end

-- Writes a recipe in which `etude`, `small_run` and `signal_self(name)` are defined.
function small_run.recipe(folder, source)
  for _, name in ipairs({ "command", "runs", "small_run", "suite" }) do
    local file = ("support/%s.lua"):format(name)
    folder:write(file, assert(utils.readfile(suite.root .. "/tests/" .. file)))
  end
  return folder:write("recipe.lua", [[
    local etude, small_run = require("etude"), require("support.small_run")
    local function signal_self(name) io.popen("kill -" .. name .. " $PPID"):close() end
  ]] .. source)
end

return small_run
