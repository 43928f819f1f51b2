---etude.trace: a module's forward pass in eval mode, as a program for any batch size and length.
local Program = require("etude.program")
local errors = require("etude.errors")
local etude = require("etude")
local evaluating = require("etude.serving.evaluating")
local generalise = require("etude.program.generalise")
local native = require("etude.native")
local record = require("etude.program.record")
local tables = require("etude.tables")
local weights = require("etude.nn.weights")
local nn, option = etude.nn, etude.option

local OPTIONS = {
  length = option.boolean({
    doc = "Whether the input's second axis may have any size. By default, if it holds token ids.",
  }),
}

-- Primes above 1, so that a size is neither broadcast nor mistaken for another.
local BATCHES, LENGTHS = { 2, 3, 5 }, { 7, 11, 13 }

---@param x etude.Tensor
---@param axis integer
---@param size integer
---@return etude.Tensor
local function repeated(x, axis, size)
  return x:index_select(axis, etude.arange(size) % x:size(axis))
end

---The example's own values, since made-up ones might be out of range as indices.
---@param example etude.Batch
---@param rows integer
---@param length integer 0 keeps it.
---@return etude.Batch
local function resized(example, rows, length)
  local batch = tables.merge(example)
  for _, name in ipairs(tables.sorted_keys(example)) do
    local x = example[name]
    if etude.is_tensor(x) then
      local has_length = length > 0 and x:dim() > 1 and x:size(2) == example.input:size(2)
      x = has_length and repeated(x, 2, length) or x
      batch[name] = x:dim() > 0 and repeated(x, 1, rows) or x:clone()
    end
  end
  return batch
end

---@param lengths? integer[]
---@return integer[][] sizes Pairs of a batch size and a length, in the order that the fit needs.
local function probe_sizes(lengths)
  local few, more, most = table.unpack(BATCHES)
  if not lengths then
    return { { few, 0 }, { more, 0 }, { most, 0 } }
  end
  local short, long, longest = table.unpack(lengths)
  return { { few, short }, { more, short }, { few, long }, { more, long }, { most, longest } }
end

---@param module etude.Module
---@param forward fun(batch: etude.Batch): any
---@param example etude.Batch
---@param lengths? integer[]
---@return etude.Program
local function program_of(module, forward, example, lengths)
  local constants, probes = weights.list(module), {}
  for index, size in ipairs(probe_sizes(lengths)) do
    local _ <close> = etude.scope()
    local batch = resized(example, size[1], size[2])
    if index == 1 then
      forward(batch) -- what a module makes on its first call is then a constant in every trace
    end
    probes[index] = tables.merge(record(forward, batch, constants), {
      batch = size[1],
      length = size[2],
    })
  end
  return Program(native.write_checkpoint_json(generalise(probes)), probes[1].constants)
end

---@param module any
---@return integer[]
local function lengths_for(module)
  local most = math.type(module.max_length) == "integer" and module.max_length or math.huge
  return most < LENGTHS[#LENGTHS] and { most - 2, most - 1, most } or LENGTHS
end

---Records the forward pass in eval mode as a program, which is called like the module and shares
---its weights.
---@param module etude.Module
---@param example etude.Batch|etude.Tensor
---@param options? { length?: boolean }
---@return etude.Program
local function trace(module, example, options)
  local length = option.resolve("etude.trace", OPTIONS, options).length
  local batch = etude.is_tensor(example) and { input = example } or example
  if not nn.is_instance(module, nn.Module) or type(batch) ~= "table" then
    local given, other = errors.describe(module), errors.describe(example)
    errors.fail("etude.trace needs a module and an example batch, but got %s and %s", given, other)
  end
  local input = batch.input
  local has_length = etude.is_tensor(input) and input:dim() > 1
  if length and not has_length then
    errors.fail("etude.trace: the example's input has no second axis to be its length")
  end

  local _ <close> = etude.autocast("float32")
  local evaluation <close> = evaluating(module)
  local function forward(given)
    return evaluation.forward(etude.is_tensor(example) and given.input or given)
  end
  if length ~= nil or not has_length or input:dim() > 2 or input:is_floating_point() then
    return program_of(module, forward, batch, length and lengths_for(module) or nil)
  end

  -- Integers of a fixed width, such as a table's categories, look like tokens.
  local traced, result = pcall(program_of, module, forward, batch, lengths_for(module))
  if traced then
    return result
  end
  local fixed = program_of(module, forward, batch)
  errors.warn("the traced model takes only inputs of length %d: %s", input:size(2), result)
  return fixed
end

return native.keeping_caller(trace)
