---Users' own operators: a forward and a backward function, both written with tensors.
local errors = require("etude.errors")
local etude = require("etude")
local native = require("etude.native")
local option = etude.option

local MOST_INPUTS = 8

local DEFINITION = {
  forward = option.func({ required = true, doc = "Gives the result, and what to keep." }),
  backward = option.func({ required = true, doc = "Gives the arguments' gradients." }),
}

---@param values table Packed.
---@return etude.Tensor[] tensors
---@return integer[] positions Where each stands among the values.
local function tensors_among(values)
  local tensors, positions = {}, {}
  for position = 1, values.n do
    if etude.is_tensor(values[position]) then
      table.insert(tensors, values[position])
      table.insert(positions, position)
    end
  end
  return tensors, positions
end

---The engine keeps the tensors, so that it sees one overwritten. The closure keeps the rest.
---@param backward function
---@param saved table Packed.
---@param input_positions integer[]
---@return function
local function engine_form(backward, saved, input_positions)
  local _, saved_positions = tensors_among(saved)
  for _, position in ipairs(saved_positions) do
    saved[position] = nil
  end

  return function(gradient, ...)
    local arguments = table.move(saved, 1, saved.n, 1, {})
    for index, tensor in ipairs({ ... }) do
      arguments[saved_positions[index]] = tensor
    end
    local given, by_input = table.pack(backward(gradient, table.unpack(arguments, 1, saved.n))), {}
    if given.n < input_positions[#input_positions] then
      local wanted = input_positions[#input_positions]
      errors.fail("it must give %d gradients, with nil for none, but gave %d", wanted, given.n)
    end
    for index, position in ipairs(input_positions) do
      by_input[index] = given[position]
      if given[position] ~= nil and not etude.is_tensor(given[position]) then
        errors.fail("gradient %d is %s, not a tensor", position, errors.describe(given[position]))
      end
    end
    return table.unpack(by_input, 1, #input_positions)
  end
end

---@param name string
---@param definition { forward: function, backward: function }
---@param ... any
---@return etude.Tensor
local function apply(name, definition, ...)
  local inputs, positions = tensors_among(table.pack(...))
  if #inputs > MOST_INPUTS then
    errors.fail("%s got %d tensors, but an operator takes at most %d", name, #inputs, MOST_INPUTS)
  end

  local results = table.pack(etude.no_grad(definition.forward, ...))
  local result, saved = results[1], table.pack(table.unpack(results, 2, results.n))
  if not etude.is_tensor(result) then
    errors.fail("the forward of %s must give a tensor, but gave %s", name, errors.describe(result))
  end
  if not etude.is_grad_enabled() then
    return result
  end
  local saved_tensors = tensors_among(saved)
  local backward = engine_form(definition.backward, saved, positions)
  return native.link_custom(name, backward, result, inputs, table.unpack(saved_tensors))
end

---Defines an operator. `forward(...)` gives the result, then whatever backward needs.
---`backward(gradient, ...)` gets those, and gives a gradient or nil for each argument of forward.
---@param name string
---@param definition { forward: function, backward: function }
---@return fun(...: any): etude.Tensor
return function(name, definition)
  option.check("etude.operator", "the name", option.string({ required = true }), name)
  definition = option.resolve(name, DEFINITION, definition)
  return native.keeping_caller(function(...)
    return etude.scope(apply, name, definition, ...)
  end)
end
