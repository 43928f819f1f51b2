-- Parts: the state's tree, the summary, and the format's version. The tensors stay those of the seed.
local checkpoint = require("etude.checkpoints.file")
local etude = require("etude")
local files = require("fuzz.parsers.files")
local native = require("etude.native")
local tables = require("etude.tables")

local target, tensor_entries, elements = {}, nil, nil

local samples = etude.data.tensors({ input = etude.ones({ 4, 2 }), target = etude.ones({ 4, 1 }) })

local function new_trainer(options)
  local nn = etude.nn
  local notes =
    { name = "Notes", kinds = { bytes = "\xFF", top = math.huge, sparse = { [7] = 1 } } }
  function notes.batch_end() end
  return etude.Trainer(tables.merge({
    run_name = "seed",
    model = etude.Regressor(nn.Sequential({ nn.Linear(2, 1) })),
    train_dataloader = etude.data.Loader(samples, { batch_size = 2, shuffle = true }),
    eval_dataloader = etude.data.Loader(samples, { batch_size = 4 }),
    optimizers = etude.optim.AdamW(),
    algorithms = etude.algorithms.EMA({ half_life = "2ba" }),
    callbacks = {
      notes,
      etude.callbacks.SpeedMonitor(),
      etude.callbacks.EarlyStopper({ monitor = "mean_squared_error", dataloader_label = "eval" }),
    },
    max_duration = "4ba",
  }, options))
end

function target.seeds()
  local trainer <close> =
    new_trainer({ save_folder = files.empty_folder("saves"), save_interval = "3ba" })
  trainer:fit()
  local header
  header, elements = files.split_safetensors("saves/ep1-ba3-rank0.safetensors")
  local metadata = native.parse_checkpoint_json(header).__metadata__
  tensor_entries = header:match('[^\\]"},(".*)')
  return { { metadata["etude.state"], metadata["etude.summary"], metadata["etude.version"] } }
end

local function escaped(text)
  return (text:gsub('["\\]', "\\%0"))
end

function target.read(state, summary, version)
  local header = ('{"__metadata__":{"etude.crc32":"00000000","etude.state":"' .. escaped(state))
    .. ('","etude.summary":"' .. escaped(summary))
    .. ('","etude.version":"' .. escaped(version))
    .. ('"},' .. tensor_entries)
  local path = files.write("checkpoint", files.join_safetensors(header, elements))
  assert(checkpoint.read(path, checkpoint.no_tensors)) -- which is far quicker than a Trainer
  local trainer <close> = new_trainer({ load_path = path })
  -- A listener may save any value, so a forged one can only fail when it is used.
  pcall(trainer.fit, trainer)
end

return target
