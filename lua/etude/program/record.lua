---One trace: the operators of a forward pass at fixed sizes, less those that no output needs.
local Program = require("etude.program")
local errors = require("etude.errors")
local etude = require("etude")
local native = require("etude.native")
local tables = require("etude.tables")

---@class etude.TracedPass
---@field description etude.ProgramDescription
---@field constants table<string, etude.Tensor>

---@param trace etude.Trace
---@param outputs any
local function declare_outputs(trace, outputs)
  local by_name = etude.is_tensor(outputs) and { [Program.SOLE_OUTPUT] = outputs } or outputs
  if type(by_name) ~= "table" or next(by_name) == nil then
    errors.fail("a traced model must give tensors, but gave %s", errors.describe(outputs))
  end
  for _, name in ipairs(tables.sorted_keys(by_name)) do
    if not etude.is_tensor(by_name[name]) then
      errors.fail("the output %s must be a tensor, but is %s", name, errors.describe(by_name[name]))
    end
    trace:declare("output", tostring(name), by_name[name])
  end
end

---@param description etude.ProgramDescription
---@return table<string, boolean>
local function needed_names(description)
  local needed = { ["$input"] = true } -- it gives the sizes, even if its values go unused
  for _, output in ipairs(description.outputs) do
    needed[output.value] = true
  end
  for index = #description.instructions, 1, -1 do
    local instruction = description.instructions[index]
    for _, argument in ipairs(needed[instruction.name] and instruction.arguments or {}) do
      if type(argument) == "string" then
        needed[argument] = true
      end
    end
  end
  return needed
end

---The tracer numbers what has no name among all that it saw. These are numbered among what is kept.
local NAME_FORMS = { ["#"] = "constant.%d", ["%"] = "%%%d" }

---@param description etude.ProgramDescription
---@param tensors etude.Tensor[]
---@return etude.TracedPass
local function pruned(description, tensors)
  local needed, new_names, constants = needed_names(description), {}, {}
  for _, list in ipairs({ "inputs", "constants", "instructions" }) do
    local kept = {}
    for index, value in ipairs(description[list]) do
      if needed[value.name] then
        local form = NAME_FORMS[value.name:sub(1, 1)]
        new_names[value.name] = form and form:format(#kept) or value.name
        value.name, value.shape = new_names[value.name], value.shape[1] and value.shape or nil
        table.insert(kept, value)
        constants[value.name] = list == "constants" and tensors[index] or nil
      end
    end
    description[list] = kept
  end

  for _, instruction in ipairs(description.instructions) do
    for index, argument in ipairs(instruction.arguments) do
      instruction.arguments[index] = new_names[argument] or argument
    end
  end
  for _, output in ipairs(description.outputs) do
    output.value = new_names[output.value]
  end
  return { description = description, constants = constants }
end

---@param forward fun(batch: etude.Batch): any
---@param batch etude.Batch Its tensors must be new.
---@param weights { name: string, tensor: etude.Tensor }[]
---@return etude.TracedPass
return function(forward, batch, weights)
  local trace <close> = native.begin_trace()
  if etude.is_tensor(batch.input) then
    trace:declare("input", "input", batch.input) -- first, so that its sizes are the batch's
  end
  for _, name in ipairs(tables.sorted_keys(batch)) do
    if name ~= "input" and etude.is_tensor(batch[name]) then
      trace:declare("input", tostring(name), batch[name])
    end
  end
  for _, weight in ipairs(weights) do
    trace:declare("constant", weight.name, weight.tensor)
  end
  declare_outputs(trace, forward(batch))
  return pruned(trace:finish())
end
