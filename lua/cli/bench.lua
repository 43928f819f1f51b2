---`etude bench`: times the Trainer's step on one random batch, and prints a line of JSON.
local Histogram = require("etude.cli.histogram")
local engine = require("etude.cli.engine")
local failure = require("etude.cli.failure")
local workloads = require("etude.cli.workloads")

local bench = { summary = "Time a training step, and print the figures as JSON." }

local WARM_UP_STEPS, LEAST_STEPS = 2, 3
local ENDLESS = "1e15ba"
local MEBIBYTE = 1 << 20
local PRECISIONS = { fp32 = "fp32", tf32 = "fp32", bf16 = "amp_bf16", fp16 = "amp_fp16" }

---@param text string
---@return number?
---@return string?
local function positive_seconds(text)
  local seconds = tonumber(text)
  if seconds and seconds > 0 and seconds < math.huge then
    return seconds
  end
  return nil, ("--seconds must be a number above 0, but is '%s'"):format(text)
end

---@param parser table
function bench.declare(parser)
  local names = {}
  for name in pairs(workloads) do
    names[#names + 1] = name
  end
  table.sort(names)

  parser:argument("workload", "The model, batch and optimizer."):choices(names)
  parser
    :option("--precision", "The type of matmuls and convolutions.", "fp32")
    :choices({ "fp32", "tf32", "bf16", "fp16" })
  parser
    :option("--batch-size", "Samples in a step, in place of the workload's own number.")
    :argname("N")
    :convert(engine.whole_number("--batch-size", 1))
  parser
    :option("--length", "Tokens in a sample, likewise.")
    :argname("N")
    :convert(engine.whole_number("--length", 1))
  engine.declare(parser)
  parser:option("--seconds", "How long to measure.", "5"):argname("S"):convert(positive_seconds)
  parser:flag("--deterministic", "Train with deterministic_mode.")
  parser
    :option("--log", "Add SpeedMonitor, LRMonitor, and a File logger that writes here.")
    :argname("FILE")
end

---A callback that reads each loss, and times each step from one batch_end to the next.
---@param etude etude
---@param seconds number
---@return table
local function new_stopwatch(etude, seconds)
  local now = etude.now
  local steps, times, last_end = 0, Histogram.new(), 0.0
  local stopwatch = { times = times }

  function stopwatch.fit_start()
    last_end = now()
  end

  ---@param state etude.State
  function stopwatch:batch_end(state)
    self.last_loss = state.loss:item()
    local this_end = now()
    steps = steps + 1
    if steps == 1 then
      self.first_loss, self.first_seconds = self.last_loss, this_end - last_end
    elseif steps == WARM_UP_STEPS then
      self.early_submissions = etude.stats().gpu_submissions
    else
      times:add(this_end - last_end)
    end
    last_end = this_end
    if times.total >= seconds and times.count >= LEAST_STEPS then
      state:stop_training()
    end
  end

  return stopwatch
end

---@param etude etude
---@param batch table
---@return table
local function new_loader(etude, batch)
  return etude.data.Loader(etude.data.tensors(batch), { batch_size = batch.input:size(1) })
end

---@param model etude.Module
---@return integer
local function count_parameters(model)
  local count = 0
  for _, parameter in ipairs(model:parameters()) do
    count = count + parameter:numel()
  end
  return count
end

---@param value string|number A string must need no escapes.
---@return string
local function json_value(value)
  if type(value) == "string" then
    return '"' .. value .. '"'
  elseif math.type(value) == "integer" then
    return tostring(value)
  end
  return math.abs(value) < math.huge and ("%.6g"):format(value) or "null"
end

---@param fields [string, string|number][]
local function print_json(fields)
  local members = {}
  for index, field in ipairs(fields) do
    members[index] = json_value(field[1]) .. ": " .. json_value(field[2])
  end
  print("{" .. table.concat(members, ", ") .. "}")
end

---@class etude.cli.BenchOptions
---@field workload string
---@field precision string
---@field seconds number
---@field batch_size? integer
---@field length? integer
---@field deterministic? boolean
---@field log? string

---@param options etude.cli.BenchOptions
---@param host etude.cli.Host
function bench.execute(options, host)
  local etude = engine.start(options)
  etude.seed(0)

  local workload = workloads[options.workload]
  if options.length and not workload.has_length then
    failure.usage(
      ("--length is for the workloads of tokens, and not for %s"):format(options.workload)
    )
  end
  local model = workload.model(etude)
  local batch = workload.batch(etude, options.batch_size, options.length)
  -- PyTorch's step, which this is compared with, computes no metric.
  model.train_metrics, model.metrics = {}, {}
  local stopwatch = new_stopwatch(etude, options.seconds)
  local callbacks, loggers = { stopwatch }, {}
  if options.log then
    callbacks = { stopwatch, etude.callbacks.SpeedMonitor(), etude.callbacks.LRMonitor() }
    loggers = { etude.loggers.File({ filename = options.log }) }
  end
  local trainer = etude.Trainer({
    model = model,
    train_dataloader = new_loader(etude, batch),
    optimizers = workload.optimizer(etude),
    max_duration = ENDLESS,
    precision = PRECISIONS[options.precision],
    allow_tf32 = options.precision == "tf32",
    deterministic_mode = options.deterministic,
    callbacks = callbacks,
    loggers = loggers,
    progress_bar = false,
  })
  trainer:fit()

  local info, times = etude.info(), stopwatch.times
  print_json({
    { "workload", options.workload },
    { "precision", options.precision },
    { "input", batch.input:describe() },
    { "threads", info.threads },
    { "seconds", options.seconds },
    { "etude", info.version },
    { "device", info.device },
    { "steps", times.count },
    { "first_step_s", stopwatch.first_seconds },
    { "step_ms", 1e3 * times:median() },
    { "best_step_ms", 1e3 * times.least },
    { "parameters", count_parameters(model) },
    { "first_loss", stopwatch.first_loss },
    { "last_loss", stopwatch.last_loss },
    {
      "gpu_submissions",
      (etude.stats().gpu_submissions - stopwatch.early_submissions) // times.count,
    },
    { "peak_rss_mb", host.peak_memory_bytes() // MEBIBYTE },
  })
end

return bench
