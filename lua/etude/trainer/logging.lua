---What the Trainer itself logs, after each batch and each pass.
local counters = require("etude.trainer.counters")
local losses = require("etude.trainer.losses")

local logging = {}

local LOGGED_COUNTERS = {}
for _, name in ipairs(counters) do
  LOGGED_COUNTERS[name] = "time/" .. name
end

---@param workload etude.Workload
function logging.log_batch(workload)
  if not workload.logger.has_metric_readers then
    return
  end
  local values = losses.read(workload.loop:loss(), workload.loss_parts, "loss/train/")
  for name, value in pairs(workload.pass:values("metrics/train/", true)) do
    values[name] = value
  end
  local timestamp = workload.loop:timestamp("timestamp")
  for name, key in pairs(LOGGED_COUNTERS) do
    values[key] = timestamp[name]
  end
  values["trainer/device_train_microbatch_size"] = workload.size
  if workload.compute_type == "float16" then
    local progress = workload.loop:progress()
    values["trainer/loss_scale"], values["trainer/skipped_updates"] =
      progress.loss_scale, progress.skipped_updates
  end
  workload.logger:log_metrics(values)
end

---@param workload etude.Workload
---@param number integer
function logging.log_pass(workload, number)
  local pass = workload.pass
  if number > workload.TRAINING then
    workload.eval_metrics[pass.label] = pass:values()
  end
  if not workload.logger.has_metric_readers or not pass.metric_names[1] then
    return
  end
  local values =
    pass:values(("metrics/%s/"):format(number == workload.TRAINING and "train_epoch" or pass.label))
  if number > workload.TRAINING and pass.fitted then
    values[("trainer/%s/device_eval_microbatch_size"):format(pass.label)] = pass.fitted.size
  end
  workload.logger:log_metrics(values)
end

return logging
