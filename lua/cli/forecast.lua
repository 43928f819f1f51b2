---What a whole fit would take, from a few of its batches.
local tables = require("etude.tables")
local units = require("etude.cli.units")

---The first batches of a pass.
---@class etude.cli.Sample
---@field batches integer
---@field batch_seconds number The mean, without the warm-up.
---@field samples? integer
---@field tokens? integer
---@field warm_up_seconds? number
---@field length? integer The batches of the whole pass, if that is known.
---@field interval? etude.Interval
---@field was_cut? boolean

---@class etude.cli.Measurements
---@field max_duration etude.Time
---@field iteration_length? etude.Time
---@field training etude.cli.Sample
---@field evaluations table<string, etude.cli.Sample> By label.
---@field arena_bytes integer
---@field pool_bytes integer
---@field process_bytes? integer
---@field checkpoint_bytes? integer

---@param time etude.Time
---@param measured etude.cli.Measurements
---@return number? batches Perhaps with a fraction.
local function batches_in(time, measured)
  local training = measured.training
  local per_batch = { ba = 1, sec = training.batch_seconds }
  if training.batches > 0 then
    per_batch.sp = training.samples / training.batches
    per_batch.tok = training.tokens / training.batches
  end
  if per_batch[time.unit] then
    return per_batch[time.unit] > 0 and time.value / per_batch[time.unit] or nil
  end

  local whole = ({ dur = measured.max_duration, iter = measured.iteration_length })[time.unit]
  local each = time.unit == "ep" and training.length or whole and batches_in(whole, measured)
  return each and time.value * each or nil
end

---@param count number
---@return integer
local function rounded_up(count)
  return math.ceil(count * (1 - 1e-12))
end

---@param count number
---@param noun string
---@param plural string
---@return string
local function counted(count, noun, plural)
  return units.count(count) .. " " .. (count == 1 and noun or plural)
end

---@param batches number
---@param sample etude.cli.Sample
---@return string
local function batches_at(batches, sample)
  return ("%s at %s"):format(
    counted(batches, "batch", "batches"),
    units.seconds(sample.batch_seconds)
  )
end

---@param sample etude.cli.Sample
---@param training_batches? integer
---@param measured etude.cli.Measurements
---@return number? seconds
---@return string text
local function evaluation_time(sample, training_batches, measured)
  local interval = sample.interval.time
  if interval and interval.value == 0 then
    return 0, "none during the fit"
  elseif not sample.length then
    return nil,
      ("unknown (a loader of no length, at %s a batch)"):format(units.seconds(sample.batch_seconds))
  end

  local once, work = sample.length * sample.batch_seconds, batches_at(sample.length, sample)
  local between = interval and batches_in(interval, measured)
  if not between or not training_batches then
    return nil, ("%s each time (%s)"):format(units.seconds(once), work)
  end
  local passes = rounded_up(training_batches / math.max(between, 1))
  local text = "%s (%s of %s)"
  return passes * once,
    text:format(units.seconds(passes * once), counted(passes, "pass", "passes"), work)
end

---@param measured etude.cli.Measurements
---@param add fun(label: string, text: string)
local function add_times(measured, add)
  local training = measured.training
  local exact = batches_in(measured.max_duration, measured)
  local batches = exact and rounded_up(exact)
  local total, is_complete = (batches or 0) * training.batch_seconds, batches ~= nil
  if batches then
    add("training", ("%s (%s)"):format(units.seconds(total), batches_at(batches, training)))
  else
    local text = "unknown (the batches in %s cannot be counted; each takes %s)"
    add("training", text:format(measured.max_duration, units.seconds(training.batch_seconds)))
  end

  for _, label in ipairs(tables.sorted_keys(measured.evaluations)) do
    local seconds, text = evaluation_time(measured.evaluations[label], batches, measured)
    add(label == "eval" and "evaluation" or "evaluation " .. label, text)
    total, is_complete = total + (seconds or 0), is_complete and seconds ~= nil
  end
  add(
    "estimated time",
    batches and (is_complete and "" or "at least ") .. units.seconds(total) or "unknown"
  )
end

---@param model etude.Module
---@return string
local function describe_parameters(model)
  local all, trainable = 0, 0
  for _, parameter in ipairs(model:parameters()) do
    all = all + parameter:numel()
    trainable = trainable + (parameter:needs_grad() and parameter:numel() or 0)
  end
  return units.count(all)
    .. (trainable < all and (" (%s trainable)"):format(units.count(trainable)) or "")
end

---@param model etude.Module
---@param measured etude.cli.Measurements
---@return string
return function(model, measured)
  local lines = {}

  ---@param label string
  ---@param text string
  local function add(label, text)
    lines[#lines + 1] = ("%-17s %s\n"):format(label .. ":", text)
  end

  local arena, pool, saved = measured.arena_bytes, measured.pool_bytes, measured.checkpoint_bytes
  add("parameters", describe_parameters(model))
  add(
    "tensor memory",
    ("%s (arena %s, pool %s)"):format(
      units.bytes(arena + pool),
      units.bytes(arena),
      units.bytes(pool)
    )
  )
  add("process memory", units.bytes(measured.process_bytes))
  add("each checkpoint", saved and units.bytes(saved) or "unknown")
  add_times(measured, add)
  return table.concat(lines)
end
