local etude = require("etude")
local inputs = require("limits.support.inputs")
local packing = require("etude.dist.packing")
local suite = require("support.suite")
local tree = require("etude.checkpoints.tree")

local LOG_HEADER = '{"format":"etude-log","version":1}'

local function fit(callback, loggers)
  local rows =
    etude.data.tensors({ input = etude.ones({ 1, 1 }), target = etude.zeros({ 1 }, "int64") })
  etude
    .Trainer({
      model = etude.Classifier(etude.nn.Linear(1, 2)),
      train_dataloader = etude.data.Loader(rows, { batch_size = 1 }),
      optimizers = etude.optim.SGD({ lr = 0.1 }),
      max_duration = "1ba",
      callbacks = { callback },
      loggers = loggers,
      save_folder = "saves",
    })
    :fit()
end

local function print_log_of(value)
  local callback = {}
  function callback.batch_end(_, _, logger)
    logger:log_metrics({ data = value, other = 1 })
  end
  fit(callback, { etude.loggers.JSONLines({ filename = "log.jsonl" }) })
  for line in io.lines("log.jsonl") do
    io.write(line:match('"data":.*') or "")
  end
end

return {
  heading = "Runs and logs",
  {
    what = "Replays of a batch",
    limit = 100,
    says = "a batch was replayed 100 times",
    try = function(replays)
      fit({
        after_train_batch = function(_, state)
          if state.replay < replays then
            state:replay_batch()
          end
        end,
      })
    end,
  },
  {
    what = "Depth of a run's saved state",
    limit = 64,
    says = "nested more than 64 deep",
    try = function(depth)
      assert(tree.decode((tree.encode(inputs.nested(depth)))))
    end,
  },
  {
    what = "Values in that state, outside tensors",
    limit = 1 << 23,
    says = "past the limit of 8388608 values",
    long = true,
    mib = 1024,
    seconds = 60,
    try = function(values)
      tree.encode(inputs.list(values, true))
    end,
  },
  {
    what = "Repeated visits to the tables of a listener",
    limit = 1 << 20,
    says = "a listener refer to each other, past the limit of 1048576 repeated visits",
    at_limit = false,
    try = function()
      fit({ graph = inputs.tangle(), batch_end = function() end })
    end,
  },
  {
    what = "Depth of a table that goes to other ranks",
    limit = 64,
    says = "over 64 deep",
    try = function(depth)
      assert(packing.unpack(packing.pack(inputs.nested(depth))))
    end,
  },
  {
    what = "Tables in a value for other ranks, a JSON cell, a surgery or a model folder",
    limit = 1 << 23,
    says = "more than the limit of 8388608 tables",
    at_limit = false,
    try = function()
      local doubled = {}
      for _ = 1, 22 do
        doubled = { doubled, doubled }
      end
      packing.pack({ doubled, {} })
    end,
  },
  {
    what = "Depth of a table that `loggers.JSONLines` writes",
    limit = 31,
    says = '["table"]',
    status = 0,
    try = function(depth)
      print_log_of(inputs.nested(depth))
    end,
  },
  {
    what = "Line of a log, for `etude report`",
    limit = 16 << 20,
    says = "the line is longer than 16 MiB",
    at_limit = "long",
    files = function(bytes, folder)
      folder:write("log.jsonl", inputs.padded(LOG_HEADER, bytes))
    end,
    words = function()
      return { suite.command, "report", "log.jsonl" }
    end,
  },
  {
    what = "a tangled table is logged as a word, and the other values as they are",
    says = '"data":"table","other":1',
    status = 0,
    long = true,
    seconds = 30,
    try = function()
      print_log_of(inputs.tangle())
    end,
  },
  {
    what = "a checkpoint that lists a part again and again is damaged",
    says = "its part part: it is listed twice",
    try = function()
      local native, listing = require("etude.native"), ("part/"):rep(200000)
      for path, key in pairs({ whole = "etude.parts", part = "etude.part_of" }) do
        assert(not native.snapshot_tensors(path, {}, { key, listing }):write(path, 60):finish())
      end
      etude.load("whole")
    end,
  },
}
