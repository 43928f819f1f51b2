---MLflow's REST API, version 2.0. The methods run inside a client's conversation.
local Client = require("etude.logging.client")
local address = require("etude.store.address")
local class = require("etude.class")
local native = require("etude.native")
local text = require("etude.logging.text")
local variable = require("etude.variable")

local KEY_BYTES, TAG_BYTES = 250, 5000
local RUN_TAG = "etude.run" -- a digest of the name, which a search filter can hold whatever the name is

---@class etude.MlflowApi: etude.Object
---@overload fun(client: etude.Client, tracking_uri: string): etude.MlflowApi
local Api = class.new("MlflowApi")

---@param client etude.Client
---@param tracking_uri string
function Api:init(client, tracking_uri)
  self.client, self.root = client, tracking_uri:gsub("/+$", "") .. "/api/2.0/mlflow/"
  local user, password = variable("MLFLOW_TRACKING_USERNAME"), variable("MLFLOW_TRACKING_PASSWORD")
  local token = variable("MLFLOW_TRACKING_TOKEN")
  if user and password then
    client.authorization = "Basic " .. text.base64(user .. ":" .. password)
  elseif token then
    client.authorization = "Bearer " .. token:match("^%s*(.-)%s*$")
  end
end

---The server refuses a whole batch for one name that is not a tidy path of its few characters.
---@param name string
---@return string
function Api.key(name)
  local allowed = text.valid(name):gsub("[\194-\244][\128-\191]+", function(character)
    return ("u%04x"):format(utf8.codepoint(character))
  end)
  local parts = {}
  for part in allowed:gsub("[^A-Za-z0-9_./: -]", "_"):sub(1, KEY_BYTES - 1):gmatch("[^/]+") do
    parts[#parts + 1] = part:gsub("^%.$", "_"):gsub("^%.%.", "__")
  end
  return #parts > 0 and table.concat(parts, "/") or "_"
end

---@return integer
function Api.milliseconds()
  return math.floor(native.log_date() * 1000)
end

---@param path string
---@param body? table|string Without one it is a GET.
---@return table? reply
---@return string? problem
---@return integer? status
function Api:call(path, body)
  local json = type(body) == "table" and text.json(body) or body --[[@as string?]]
  local status, reply = self.client:request(body and "POST" or "GET", self.root .. path, json)
  local decoded = status == 200 and native.decode_json(reply)
  if type(decoded) == "table" then
    return decoded
  end
  return nil, Client.explain(status, reply), status
end

---@param reply? table
---@param problem? string
---@return table
local function needed(reply, problem)
  return reply or error(problem, 0)
end

---Makes the experiment if it is missing.
---@param name string
---@return string id
function Api:experiment(name)
  local path = "experiments/get-by-name?experiment_name=" .. address.escaped_part(text.valid(name))
  local found, problem, status = self:call(path)
  if status == 404 then
    local made = self:call("experiments/create", { name = name })
    if made then
      return made.experiment_id
    end
    found, problem = self:call(path) -- another run may just have made it
  end
  return needed(found, problem).experiment.experiment_id
end

---@param id string
---@return table? run Nil if the server has no such run.
function Api:get_run(id)
  local found, problem, status = self:call("runs/get?run_id=" .. address.escaped_part(id))
  return status ~= 404 and needed(found, problem).run or nil
end

---@param experiment_id string
---@param name string
---@return table? run The latest of that name.
function Api:find_run(experiment_id, name)
  local found = needed(self:call("runs/search", {
    experiment_ids = { experiment_id },
    filter = ("tags.`%s` = '%s'"):format(RUN_TAG, native.log_md5(name)),
    order_by = { "attributes.start_time DESC" },
    max_results = 1,
  }))
  return found.runs and found.runs[1]
end

---@param experiment_id string
---@param name string
---@param tags table<string, any>
---@return table run
function Api:create_run(experiment_id, name, tags)
  local list = { { key = RUN_TAG, value = native.log_md5(name) } }
  local names, values = text.names(tags)
  for index, key in ipairs(names) do
    list[index + 1] = { key = Api.key(key), value = text.clipped(text.of(values[key]), TAG_BYTES) }
  end
  local run =
    { experiment_id = experiment_id, run_name = name, start_time = Api.milliseconds(), tags = list }
  return needed(self:call("runs/create", run)).run
end

return Api
