local Api = require("etude.logging.mlflow_api")
local Client = require("etude.logging.client")
local destination = require("etude.logging.destination")
local etude = require("etude")
local native = require("etude.native")
local options = require("etude.logging.options")
local tables = require("etude.tables")
local text = require("etude.logging.text")
local variable = require("etude.variable")

local option, number = etude.option, native.log_number

local PER_REQUEST = { metrics = 1000, params = 25 } -- which keeps a request within the server's 1 MB
local PARAMETER_BYTES, MOST_WAITING = 6000, 50000
local NON_FINITE = { nan = '"NaN"', inf = '"Infinity"', ["-inf"] = '"-Infinity"' }

---Sends metrics and hyperparameters to an MLflow tracking server, in batches.
---@class etude.loggers.MLflow: etude.Destination
---@field run_id? string Once the server has given one.
---@field _waiting table<"metrics"|"params", string[]> In JSON, until the server has taken them.
---@overload fun(options?: table): etude.loggers.MLflow
local MLflow = destination.define("MLflow", {
  tracking_uri = option.string({ doc = "By default, the variable MLFLOW_TRACKING_URI." }),
  experiment_name = option.string({
    doc = "By default MLFLOW_EXPERIMENT_NAME, or 'my-mlflow-experiment'.",
  }),
  run_name = option.string({ doc = "By default, the Trainer's." }),
  run_group = option.string({ doc = "Becomes the tag run_group." }),
  tags = option.table({ default = {}, doc = "Values by name." }),
  flush_interval = option.number({ default = 10, min = 0, doc = "Seconds between requests." }),
  rename_metrics = option.table({ default = {}, doc = "New names by old name." }),
  ignore_metrics = options.strings("Patterns with * and ? for names to leave out."),
  ignore_hyperparameters = options.strings("As ignore_metrics."),
  resume = option.boolean({
    default = false,
    doc = "Go on with the latest run of this name, even without a checkpoint.",
  }),
  rank_zero_only = options.rank_zero_only,
})

function MLflow:setup()
  self.super.setup(self)
  self._uri = self.options.tracking_uri or variable("MLFLOW_TRACKING_URI")
  if not Client.is_url(self._uri) then
    etude.fail(
      "MLflow needs a server's http or https address, in tracking_uri or MLFLOW_TRACKING_URI"
    )
  end
  self._starts = text.remembered(function(name)
    local key = Api.key(text.of(self.options.rename_metrics[name] or name))
    return not options.matches(self.options.ignore_metrics, name)
      and ('{"key":"%s","step":'):format(key)
  end)
end

---@param api etude.MlflowApi
---@return table run
function MLflow:_find_or_create_run(api)
  local run = self.run_id and api:get_run(self.run_id)
  if run then
    return run
  end
  local given = self.options
  local name = given.run_name or self._state.run_name
  local experiment = api:experiment(
    given.experiment_name or variable("MLFLOW_EXPERIMENT_NAME") or "my-mlflow-experiment"
  )
  -- The run may have died before any checkpoint held its id.
  run = (self._resumes or self._state.autoresume) and api:find_run(experiment, name) or nil
  if run and (self._resumes or run.info.status ~= "FINISHED") then
    return run
  end
  return api:create_run(
    experiment,
    name,
    tables.merge({ run_name = name, run_group = given.run_group }, given.tags)
  )
end

---@param api etude.MlflowApi
---@param kind "metrics"|"params"
---@param last_steps table<string, integer> The server has each name up to there.
function MLflow:_send(api, kind, last_steps)
  local waiting, batch = self._waiting[kind], {}
  local count = math.min(#waiting, PER_REQUEST[kind])
  local may_repeat = kind == "metrics" and next(last_steps)
  for index = 1, count do
    local key, step = (may_repeat and waiting[index] or ""):match('^{"key":"(.-)","step":(%-?%d+)')
    if not last_steps[key] or tonumber(step) > last_steps[key] then
      batch[#batch + 1] = waiting[index]
    end
  end

  if #batch > 0 then
    local body = ('{"run_id":%s,"%s":[%s]}'):format(
      text.quoted(self.run_id),
      kind,
      table.concat(batch, ",")
    )
    local taken, problem = api:call("runs/log-batch", body)
    if not taken then
      self:_warn("refused", "some %s are lost: %s", kind, problem)
    end
  end
  table.move(waiting, count + 1, #waiting + count, 1)
end

function MLflow:_talk()
  local api, waiting = Api(self._client, self._uri), self._waiting
  local run = self:_find_or_create_run(api)
  local status, sent_at, last_steps = run.info.status, etude.now(), {}
  for _, latest in ipairs(run.data and run.data.metrics or {}) do
    last_steps[latest.key] = tonumber(latest.step or 0)
  end
  self.run_id = run.info.run_id

  while true do
    self._client:wait(function()
      local is_due = self._is_ending or etude.now() >= sent_at + self.options.flush_interval
      return #waiting.params > 0
        or status ~= self._status
        or #waiting.metrics >= (is_due and 1 or PER_REQUEST.metrics)
    end)
    if
      #waiting.params > 0
      or #waiting.metrics > 0 and (status == self._status or self._status ~= "RUNNING")
    then
      self:_send(api, #waiting.params > 0 and "params" or "metrics", last_steps)
      sent_at = etude.now()
    else
      status = self._status
      local end_time = status ~= "RUNNING" and Api.milliseconds() or nil
      api:call("runs/update", { run_id = self.run_id, status = status, end_time = end_time })
    end
  end
end

---@param saved? table
function MLflow:_open(saved)
  self.run_id, self._status, self._waiting =
    saved and saved.run_id, "RUNNING", { metrics = {}, params = {} }
  self._resumes = self.options.resume or saved ~= nil
  for kind, waiting in pairs(self._waiting) do
    for entry in (saved and saved[kind] or ""):gmatch("[^\n]+") do
      waiting[#waiting + 1] = entry
    end
  end
  self._client = Client(self, function()
    self:_talk()
  end)
  self._client:poll()
end

---@param metrics table<string, any> Only numbers and booleans are sent.
---@param step? integer
function MLflow:log_metrics(metrics, step)
  local waiting = self._waiting.metrics
  if #waiting < MOST_WAITING then
    local place = number(self:_step(step))
      .. ',"timestamp":'
      .. number(Api.milliseconds())
      .. ',"value":'
    for name, value in pairs(metrics) do
      local start = self._starts[tostring(name)]
      local digits = type(value) == "number" and number(value)
        or type(value) == "boolean" and (value and "1" or "0")
      if start and digits then
        waiting[#waiting + 1] = start .. place .. (NON_FINITE[digits] or digits) .. "}"
      end
    end
  else
    self:_warn(
      "full",
      "%d values are waiting for the server, so further ones are dropped; see ignore_metrics",
      #waiting
    )
  end
  self._client:poll()
end

---@param values table<string, any>
function MLflow:_write_hyperparameters(values)
  for _, name in ipairs((text.names(values))) do
    if not options.matches(self.options.ignore_hyperparameters, name) then
      local value = text.clipped(text.of(values[name]), PARAMETER_BYTES)
      table.insert(self._waiting.params, text.json({ key = Api.key(name), value = value }))
    end
  end
  self._client:poll()
end

function MLflow:fit_start()
  self._is_fitting, self._status = true, "RUNNING"
end

function MLflow:fit_end()
  self._is_fitting, self._status = false, "FINISHED"
  self:flush()
end

---What the server does not have yet goes into the checkpoint, which so never waits for it.
---@return table
function MLflow:_position()
  local waiting = self._waiting
  return {
    run_id = self.run_id,
    metrics = table.concat(waiting.metrics, "\n"),
    params = table.concat(waiting.params, "\n"),
  }
end

function MLflow:_flush()
  self._is_ending = true
  self._client:drain()
  self._is_ending = false
end

function MLflow:_close()
  self._status = self._is_fitting and "FAILED" or "FINISHED"
  self:_flush()
  self._client:close()
end

return MLflow
