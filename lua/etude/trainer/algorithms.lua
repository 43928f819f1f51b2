---How a run calls its algorithms: by event or through `match` and `apply`, and with a trace.
local algorithm = require("etude.algorithm")
local errors = require("etude.errors")
local listener = require("etude.listener")
local native = require("etude.native")
local tables = require("etude.tables")

local algorithms = {}

local EVENTS = native.event_names()

---@param method table
---@return boolean
local function has_match_and_apply(method)
  return type(method.match) == "function" and type(method.apply) == "function"
end

---Beside methods named after events, `match` and `apply` are the algorithm's own business.
---@param method table
---@return boolean
local function is_matched(method)
  return has_match_and_apply(method) and next(listener.events_of(method)) == nil
end

---@param method table
---@return table<string, boolean>
function algorithms.events_of(method)
  local heard = listener.events_of(method)
  if is_matched(method) then
    for _, event in ipairs(EVENTS) do
      heard[event] = true
    end
  elseif has_match_and_apply(method) then
    local format = "%s has methods named after events, so its match and apply are not called"
    errors.warn(format, listener.name_of(method))
  elseif next(heard) == nil and (method.match or method.apply) then
    errors.fail("%s needs both match and apply", listener.name_of(method))
  end
  return heard
end

---@param method table
---@param event string
---@param workload etude.Workload
---@return boolean acted
local function call_by_event(method, event, workload)
  return method[event](method, workload.state, workload.logger) ~= false
end

---@param method table
---@param event string
---@param workload etude.Workload
---@return boolean acted
local function call_if_matched(method, event, workload)
  if not method:match(event, workload.state) then
    return false
  end
  method:apply(event, workload.state, workload.logger)
  return true
end

---Takes over the calls that are more than a call of the event's method.
---@param workload etude.Workload
function algorithms.attach(workload)
  local is_traced, callers = workload.options.log_traces, {}
  for _, method in ipairs(workload.options.algorithms) do
    callers[method] = is_matched(method) and call_if_matched or is_traced and call_by_event or nil
  end
  if next(callers) == nil then
    return
  end

  local notify = workload.notify
  function workload.notify(self, object, event)
    if not callers[object] then
      notify(self, object, event)
    elseif callers[object](object, event, self) and is_traced then
      local key = ("algorithm_traces/%s/%s"):format(listener.name_of(object), event)
      self.logger:log_metrics({ [key] = 1 })
    end
  end
end

---@param method table
---@return string
local function describe_events(method)
  if is_matched(method) then
    return "where it matches"
  end
  local heard, names = listener.events_of(method), {}
  for _, event in ipairs(EVENTS) do
    names[#names + 1] = heard[event] and event or nil
  end
  return table.concat(names, ", ")
end

---@param methods etude.Algorithm[]
---@return string
function algorithms.describe(methods)
  local ordered, rank = tables.merge(methods), {}
  for index, method in ipairs(methods) do
    rank[method] = algorithm.phase_number(method) * #methods + index
  end
  table.sort(ordered, function(a, b)
    return rank[a] < rank[b]
  end)

  local lines = {}
  for index, method in ipairs(ordered) do
    local name, phase = listener.name_of(method), algorithm.trait(method, "phase")
    lines[index] = ("%d. %s (%s): %s"):format(index, name, phase, describe_events(method))
  end
  return #lines > 0 and table.concat(lines, "\n") or "no algorithms"
end

return algorithms
