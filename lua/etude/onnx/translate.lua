---Makes an ONNX graph of a program.
local Graph = require("etude.onnx.graph")
local errors = require("etude.errors")
local messages = require("etude.onnx.messages")
local tables = require("etude.tables")

---A value of the program, as the graph has it.
---@class etude.onnx.Value
---@field name string
---@field type etude.Dtype
---@field shape etude.Formula[]

---An instruction, with its type widened.
---@class etude.onnx.Call: etude.Instruction
---@field shape etude.Formula[]
---@field axis integer From 0.
---@field groups? integer
---@field window? integer[]
---@field stride? integer[]
---@field padding integer[]
---@field dilation? integer[]

---Gets each argument as a value, a formula, or false if it is absent. Returns the result's name.
---@alias etude.onnx.Operator fun(graph: etude.onnx.Graph, call: etude.onnx.Call, ...: any): string

---@type table<string, etude.onnx.Operator>
local OPERATORS = {}
for _, group in ipairs({ "elementwise", "shapes", "images", "layers" }) do
  OPERATORS = tables.merge(OPERATORS, require("etude.onnx.operators." .. group))
end

local TERMS = { { "both", "batch*length" }, { "batch", "batch" }, { "length", "length" } }

---@param size etude.Formula
---@return integer|string # Such as "length" or "2*length-1".
local function symbol_of(size)
  if type(size) ~= "table" then
    return size --[[@as integer]]
  end
  local text = ""
  for _, term in ipairs(TERMS) do
    local factor = size[term[1]]
    if factor then
      text = text .. (factor == 1 and "+" or ("%+d*"):format(factor)) .. term[2]
    end
  end
  return ((text .. (size.plus and ("%+d"):format(size.plus) or "")):gsub("^%+", ""))
end

---@param graph etude.onnx.Graph
---@param kind "input"|"output"
---@param name string
---@param value etude.onnx.Value
local function declare(graph, kind, name, value)
  local symbols = {}
  for axis, size in ipairs(value.shape) do
    symbols[axis] = symbol_of(size)
  end
  table.insert(graph.fields, messages.port(kind, name, value.type, symbols))
end

---@param graph etude.onnx.Graph
---@param instruction etude.Instruction
---@param values table<string, etude.onnx.Value>
---@return string
local function apply(graph, instruction, values)
  local operator = OPERATORS[instruction.op]
  if not operator then
    errors.fail(
      "the model uses %s, which opset %d of ONNX has no form of; save it as a model folder",
      instruction.op,
      messages.OPSET
    )
  end
  local arguments = {}
  for index, argument in ipairs(instruction.arguments) do
    arguments[index] = type(argument) == "string" and values[argument] or argument
  end
  local call = tables.merge({ shape = {}, axis = 0, padding = { 0, 0 } }, instruction)
  call.type = Graph.widened(call.type)
  return operator(graph, call, table.unpack(arguments))
end

---@param program etude.Program
---@return etude.onnx.Graph
return function(program)
  local description, graph, values = program:description(), Graph(), {}

  ---@param own etude.ProgramValue
  ---@param name string
  ---@return etude.onnx.Value
  local function define(own, name)
    values[own.name] = { name = name, type = Graph.widened(own.type), shape = own.shape or {} }
    graph:note_type(name, values[own.name].type)
    return values[own.name]
  end

  -- Inputs and outputs have the first choice of names.
  for index, input in ipairs(description.inputs or {}) do
    local value = define(input, graph:new_name(program.inputs[index]))
    graph:note_input(value.name, value.shape)
    declare(graph, "input", value.name, value)
  end
  local output_names = {}
  for index, output in ipairs(description.outputs) do
    output_names[index] = graph:new_name(output.name)
  end
  for _, constant in ipairs(description.constants or {}) do
    define(constant, graph:weight(constant.name, program.constants[constant.name]))
  end
  for _, instruction in ipairs(description.instructions or {}) do
    define(instruction, apply(graph, instruction, values))
  end
  for index, output in ipairs(description.outputs) do
    graph:node("Identity", { values[output.value].name }, nil, { output_names[index] })
    declare(graph, "output", output_names[index], values[output.value])
  end
  return graph
end
