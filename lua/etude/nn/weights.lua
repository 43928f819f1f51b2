---A module's parameters and buffers by name, out and in.
local errors = require("etude.errors")
local members = require("etude.nn.members")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

local weights = {}

local LOAD_OPTIONS = {
  strict = option.boolean({ default = true, doc = "Refuse missing and unexpected names." }),
}

---The parameters and buffers by name. They share the module's storage: clone them for a snapshot.
---@param module etude.Module
---@return table<string, etude.Tensor>
function weights.state_dict(module)
  local named = {}
  for _, member in ipairs(members.list(module)) do
    if member.role ~= "module" then
      named[member.name] = member.value:detach():keep()
    end
  end
  return named
end

---The parameters and then the buffers, each once however often it is shared.
---@param module etude.Module
---@return { name: string, tensor: etude.Tensor }[]
function weights.list(module)
  local listed = {}
  for _, named in ipairs({ module:named_parameters(), (module:named_buffers()) }) do
    for name, tensor in named do
      table.insert(listed, { name = name, tensor = tensor })
    end
  end
  return listed
end

---@param named table<string, any>
---@param others table<string, any>
---@return string[]
local function names_not_in(named, others)
  local names = {}
  for _, name in ipairs(tables.sorted_keys(named)) do
    if others[name] == nil then
      names[#names + 1] = tostring(name)
    end
  end
  return names
end

---@param name string
---@param own etude.Tensor
---@param given any
local function check_fit(name, own, given)
  local fits = native.functions.is_tensor(given) and tables.same_sizes(given:shape(), own:shape())
  if not fits then
    errors.fail(
      "load_state_dict: %s is %s, but got %s",
      name,
      own:describe(),
      errors.describe(given)
    )
  end
end

---Copies the values in. All is checked first, so a refusal changes nothing.
---@param module etude.Module
---@param given table<string, etude.Tensor>
---@param options? { strict?: boolean }
---@return { missing_keys: string[], unexpected_keys: string[] }
function weights.load_state_dict(module, given, options)
  local strict = option.resolve("load_state_dict", LOAD_OPTIONS, options).strict
  if type(given) ~= "table" or members.role_of(given) then
    errors.fail("load_state_dict needs a table of tensors, but got %s", errors.describe(given))
  end
  local own = weights.state_dict(module)
  local missing, unexpected = names_not_in(own, given), names_not_in(given, own)
  if strict and #missing + #unexpected > 0 then
    errors.fail(
      "load_state_dict: the names do not match; missing: %s; unexpected: %s",
      errors.listing(missing),
      errors.listing(unexpected)
    )
  end

  local names = tables.sorted_keys(own)
  for _, name in ipairs(names) do
    if given[name] ~= nil then
      check_fit(name, own[name], given[name])
    end
  end
  for _, name in ipairs(names) do
    if given[name] ~= nil then
      own[name]:copy_(given[name]:detach())
    end
  end
  return { missing_keys = missing, unexpected_keys = unexpected }
end

return weights
