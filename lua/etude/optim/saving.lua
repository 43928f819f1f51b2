---An optimizer as plain data and tensors, out and in.
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local is_tensor = native.functions.is_tensor

local saving = {}

---Copies nested tables, and passes each tensor through `convert`. Functions and objects are left out.
---@param value any
---@param convert fun(tensor: etude.Tensor): etude.Tensor?
---@return any
local function copy(value, convert)
  if is_tensor(value) then
    return convert(value)
  elseif tables.is_plain(value) then
    local copied = {}
    for _, key in ipairs(tables.sorted_keys(value)) do
      copied[key] = copy(value[key], convert)
    end
    return copied
  elseif type(value) == "number" or type(value) == "string" or type(value) == "boolean" then
    return value
  end
end

---@param tensor etude.Tensor
---@return etude.Tensor
local function shared(tensor)
  return tensor
end

---@param tensor etude.Tensor
---@return etude.Tensor
local function cloned(tensor)
  return tensor:detach():clone():keep()
end

---Settings that are not plain data always come from the recipe.
---@param settings table
---@return table
local function plain(settings)
  return copy(settings, function() end)
end

---@param a any
---@param b any
---@return boolean
local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return a == b
  end
  for key in pairs(tables.merge(a, b)) do
    if not same(a[key], b[key]) then
      return false
    end
  end
  return true
end

---@param value any
---@return string
local function show(value)
  if not tables.is_list(value) then
    return errors.describe(value)
  end
  local items = {}
  for index, item in ipairs(value) do
    items[index] = show(item)
  end
  return "{" .. table.concat(items, ", ") .. "}"
end

---@param optimizer etude.Optimizer
---@return table
function saving.state_dict(optimizer)
  local saved = { class = optimizer.class_name, groups = {}, parameters = {} }
  for number, group in ipairs(optimizer.groups) do
    saved.groups[number] = { given = plain(group.given), settings = plain(group.settings) }
  end
  for position, parameter in ipairs(optimizer.bound) do
    local state = copy(optimizer:_state_at(position), shared)
    saved.parameters[parameter.name] = { shape = parameter.tensor:shape(), state = state }
  end
  return saved
end

---@param what string
---@param value any
---@return table
local function saved_table(what, value)
  if type(value) ~= "table" then
    errors.fail("load_state_dict: %s must be a table, but is %s", what, errors.describe(value))
  end
  return value
end

---Refuses all but tensors of the given names and shapes.
---@param owner string
---@param state table
---@param shapes table<string, integer[]>
function saving.check_tensors(owner, state, shapes)
  for _, name in ipairs(tables.sorted_keys(state)) do
    local value = state[name]
    if not shapes[name] then
      errors.unknown("load_state_dict: " .. owner, "field", name, tables.sorted_keys(shapes))
    elseif not (is_tensor(value) and same(value:shape(), shapes[name])) then
      local message = "load_state_dict: %s in %s must be a tensor of shape %s, but is %s"
      errors.fail(message, name, owner, show(shapes[name]), errors.describe(value))
    end
  end
end

---@param optimizer etude.Optimizer
---@param saved table<string, table>
local function check_parameters(optimizer, saved)
  local unclaimed = tables.merge(saved)
  for position, parameter in ipairs(optimizer.bound) do
    local name, shape = parameter.name, parameter.tensor:shape()
    if saved[name] == nil then
      errors.fail("load_state_dict: the saved %s has no parameter '%s'", optimizer.class_name, name)
    end
    local entry = saved_table(("the entry for '%s'"):format(name), saved[name])
    if not same(entry.shape, shape) then
      errors.fail(
        "load_state_dict: '%s' has shape %s, but was saved with %s",
        name,
        show(shape),
        show(entry.shape)
      )
    end
    optimizer:_check_state_at(
      position,
      saved_table(("the state of '%s'"):format(name), entry.state)
    )
    unclaimed[name] = nil
  end
  local extra = tables.sorted_keys(unclaimed)[1]
  if extra then
    errors.fail(
      "load_state_dict: '%s' was saved, but %s has no such parameter",
      extra,
      optimizer.class_name
    )
  end
end

---Keeps what the run changed, unless the recipe has changed that very setting since.
---@param group etude.optim.Group
---@param saved table
---@param changes string[] Gains a sentence for each such setting.
---@return table
local function resumed_settings(group, saved, changes)
  local given_then = saved_table("a group's given settings", saved.given)
  local settings_then = saved_table("a group's settings", saved.settings)
  local given_now, settings = plain(group.given), tables.merge(group.settings)
  local optimizer = group.optimizer
  local owner = optimizer.class_name .. (#optimizer.groups > 1 and ", group " .. group.number or "")

  for _, name in ipairs(tables.sorted_keys(group.schema)) do
    if not same(given_now[name], given_then[name]) then
      settings[name] = group.given[name]
      local sentence = "%s: %s is now %s, as the recipe says; it was %s when the state was saved."
      changes[#changes + 1] =
        sentence:format(owner, name, show(given_now[name]), show(given_then[name]))
    elseif settings_then[name] ~= nil and not same(settings_then[name], plain(settings)[name]) then
      settings[name] = settings_then[name]
    end
  end

  if given_now.lr ~= given_then.lr then
    -- A schedule goes on from where it was, at the new scale.
    local was = group:resolve(tables.merge(settings, { lr = settings_then.lr }))
    settings.initial_lr = given_now.lr
    settings.lr = given_now.lr * (was.initial_lr > 0 and was.lr / was.initial_lr or 1)
  end
  return group:resolve(settings)
end

---@param optimizer etude.Optimizer
---@param saved table
---@return string[]
function saving.load_state_dict(optimizer, saved)
  local name = optimizer.class_name
  if saved_table("an optimizer's state", saved).class ~= name then
    errors.fail(
      "load_state_dict: this optimizer is %s, but the state is from %s",
      name,
      show(saved.class)
    )
  end
  check_parameters(optimizer, saved_table("parameters", saved.parameters))
  if #saved_table("groups", saved.groups) ~= #optimizer.groups then
    local message = "load_state_dict: %s has %d rules in groups, but was saved with %d"
    errors.fail(message, name, #optimizer.groups - 1, #saved.groups - 1)
  end

  local settings, changes = {}, {}
  for number, group in ipairs(optimizer.groups) do
    settings[number] =
      resumed_settings(group, saved_table("a group", saved.groups[number]), changes)
  end
  for number, group in ipairs(optimizer.groups) do
    group:apply(settings[number])
  end
  for position, parameter in ipairs(optimizer.bound) do
    optimizer:_set_state_at(position, copy(saved.parameters[parameter.name].state, cloned))
  end
  return changes
end

return saving
