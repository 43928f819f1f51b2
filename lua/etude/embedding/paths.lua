---The state's fields by a path such as "timestamp.batch", for the host.
local Time = require("etude.time")
local errors = require("etude.errors")

local paths = {}

---For each state, the host's algorithm that is being applied, which a path knows as "self".
---@type table<etude.State, table>
paths.acting = setmetatable({}, { __mode = "k" })

---@param state etude.State
---@param path string
---@return any holder
---@return string|integer key
local function find(state, path)
  ---@type any, any
  local holder, key = state, nil
  for name, ending in path:gmatch("([^.]*)()") do
    if key then
      holder = holder == state and key == "self" and paths.acting[state] or holder[key]
      if type(holder) ~= "table" and type(holder) ~= "userdata" then
        errors.fail(
          "the state has no '%s': '%s' is %s",
          path,
          path:sub(1, ending - #name - 2),
          errors.describe(holder)
        )
      end
    end
    key = name:find("^%d+$") and math.tointeger(tonumber(name)) or name
  end
  return holder, key
end

---@param workload etude.Workload
---@param path string
---@return any
function paths.get(workload, path)
  local holder, key = find(workload.state, path)
  local value = holder[key]
  return getmetatable(value) == Time and tostring(value) or value
end

---@param workload etude.Workload
---@param path string
---@param value any
function paths.set(workload, path, value)
  local holder, key = find(workload.state, path)
  holder[key] = value
end

return paths
