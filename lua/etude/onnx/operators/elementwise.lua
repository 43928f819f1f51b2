---ONNX's form of the element-wise instructions.

---Its arguments are names, of values of one type.
---@alias etude.onnx.Function fun(graph: etude.onnx.Graph, dtype: etude.Dtype, ...: string): string

---@param op string
---@return etude.onnx.Function
local function node(op)
  return function(graph, _, ...)
    return (graph:node(op, { ... }))
  end
end

---@type table<string, etude.onnx.Function>
local functions = {
  neg = node("Neg"),
  abs = node("Abs"),
  sign = node("Sign"),
  add = node("Add"),
  sub = node("Sub"),
  mul = node("Mul"),
  div = node("Div"),
  pow = node("Pow"),
  minimum = node("Min"),
  maximum = node("Max"),
  sqrt = node("Sqrt"),
  exp = node("Exp"),
  log = node("Log"),
  sin = node("Sin"),
  cos = node("Cos"),
  floor = node("Floor"),
  round = node("Round"),
  tanh = node("Tanh"),
  sigmoid = node("Sigmoid"),
}

function functions.relu(graph, dtype, x)
  if dtype == "int64" then
    return (graph:node("Max", { x, graph:constant(0) }))
  end
  return (graph:node("Relu", { x }))
end

function functions.leaky_relu(graph, dtype, x, slope)
  local is_positive = graph:node("Greater", { x, graph:constant(0, dtype) })
  return (graph:node("Where", { is_positive, x, graph:node("Mul", { x, slope }) }))
end

function functions.clamp(graph, _, x, low, high)
  return (graph:node("Min", { graph:node("Max", { x, low }), high }))
end

function functions.silu(graph, _, x)
  return (graph:node("Mul", { x, graph:node("Sigmoid", { x }) }))
end

---x (1 + step) / 2, in the order that runtimes fuse.
---@type etude.onnx.Function
local function gated(graph, dtype, x, step)
  local doubled = graph:node("Mul", { x, graph:node("Add", { step, graph:constant(1, dtype) }) })
  return (graph:node("Mul", { doubled, graph:constant(0.5, dtype) }))
end

function functions.gelu(graph, dtype, x)
  local scaled = graph:node("Div", { x, graph:constant(math.sqrt(2), dtype) })
  return gated(graph, dtype, x, graph:node("Erf", { scaled }))
end

function functions.gelu_tanh(graph, dtype, x)
  local cube = graph:node("Pow", { x, graph:constant(3, dtype) })
  local sum = graph:node("Add", { x, graph:node("Mul", { cube, graph:constant(0.044715, dtype) }) })
  local scaled = graph:node("Mul", { sum, graph:constant(math.sqrt(2 / math.pi), dtype) })
  return gated(graph, dtype, x, graph:node("Tanh", { scaled }))
end

---A runtime may stop at an integer divided by 0, where Etude gives 0.
---@param graph etude.onnx.Graph
---@param b string
---@return string divisor
---@return string is_zero
local function safe_divisor(graph, b)
  local is_zero = graph:node("Equal", { b, graph:constant(0) })
  return graph:node("Where", { is_zero, graph:constant(1), b }), is_zero
end

---These two get floats in float64. The remainder has the divisor's sign, as in Lua.
---@type table<string, etude.onnx.Function>
local divisions = {}

function divisions.floor_divide(graph, dtype, a, b)
  if dtype ~= "int64" then
    return (graph:node("Floor", { graph:node("Div", { a, b }) }))
  end
  local divisor, is_zero = safe_divisor(graph, b)
  local multiple = graph:node("Sub", { a, graph:node("Mod", { a, divisor }) })
  local quotient = graph:node("Div", { multiple, divisor })
  return (graph:node("Where", { is_zero, graph:constant(0), quotient }))
end

function divisions.remainder(graph, dtype, a, b)
  if dtype == "int64" then
    return (graph:node("Mod", { a, (safe_divisor(graph, b)) }))
  end
  local rest = graph:node("Mod", { a, b }, { fmod = 1 })
  local is_opposed =
    graph:node("Less", { graph:node("Mul", { rest, b }), graph:constant(0, dtype) })
  return (graph:node("Where", { is_opposed, graph:node("Add", { rest, b }), rest }))
end

---@type table<string, etude.onnx.Function>
local comparisons = { eq = node("Equal"), lt = node("Less"), le = node("LessOrEqual") }

function comparisons.ne(graph, _, a, b)
  return (graph:node("Not", { graph:node("Equal", { a, b }) }))
end

---@param argument any
---@return boolean
local function is_value(argument)
  return type(argument) == "table" and argument.name ~= nil
end

---Integers and bools are computed in int64, as in Etude.
---@param dtype etude.Dtype
---@return etude.Dtype
local function computed_in(dtype)
  return dtype:find("^float") and dtype or "int64"
end

---@param graph etude.onnx.Graph
---@param dtype etude.Dtype
---@param ... any Values and formulas.
---@return string ...
local function converted(graph, dtype, ...)
  local names = {}
  for index, argument in ipairs({ ... }) do
    names[index] = is_value(argument) and graph:cast(argument.name, dtype)
      or graph:number(argument, dtype)
  end
  return table.unpack(names)
end

---@param graph etude.onnx.Graph
---@param call etude.onnx.Call
---@param dtype etude.Dtype
---@param result string
---@return string
local function narrowed(graph, call, dtype, result)
  return dtype == call.type and result or graph:cast(result, call.type)
end

---@type table<string, etude.onnx.Operator>
local operators = {}

for name, compute in pairs(functions) do
  operators[name] = function(graph, call, ...)
    local dtype = computed_in(call.type)
    return narrowed(graph, call, dtype, compute(graph, dtype, converted(graph, dtype, ...)))
  end
end

for name, compute in pairs(divisions) do
  operators[name] = function(graph, call, ...)
    local dtype = computed_in(call.type)
    local a, b = converted(graph, dtype, ...)
    if dtype == "float32" then
      dtype, a, b = "float64", graph:cast(a, "float64"), graph:cast(b, "float64")
    end
    return narrowed(graph, call, dtype, compute(graph, dtype, a, b))
  end
end

for name, compute in pairs(comparisons) do
  operators[name] = function(graph, _, a, b)
    local dtype = computed_in((is_value(a) and a or b).type)
    return compute(graph, dtype, converted(graph, dtype, a, b))
  end
end

function operators.where(graph, call, condition, a, b)
  local dtype = computed_in(call.type)
  local chosen = graph:node("Where", { condition.name, converted(graph, dtype, a, b) })
  return narrowed(graph, call, dtype, chosen)
end

function operators.copy(graph, call, x)
  if not is_value(x) then
    return graph:full(call.shape, x, call.type)
  end
  local cast = graph:cast(x.name, call.type)
  return graph.is_same_shape(x.shape, call.shape) and cast
    or graph:node("Expand", { cast, graph:shape(call.shape) })
end

return operators
