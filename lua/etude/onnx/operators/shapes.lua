---ONNX's form of the instructions that rearrange, pick and reduce.

---@type table<string, etude.onnx.Operator>
local operators = {}

function operators.arange(graph, call, start, step)
  local dtype = call.type:find("^float") and "float64" or "int64"
  local values = graph:range(call.shape[1])
  graph:note_type(values, "int64")
  if start ~= 0 or step ~= 1 then
    local steps = graph:node("Mul", { graph:cast(values, dtype), graph:number(step, dtype) })
    values = graph:node("Add", { steps, graph:number(start, dtype) })
    graph:note_type(values, dtype)
  end
  return graph:cast(values, call.type)
end

function operators.reshape(graph, call, x)
  return graph:reshape(x.name, call.shape)
end

function operators.expand(graph, call, x)
  return graph.is_same_shape(x.shape, call.shape) and x.name
    or graph:node("Expand", { x.name, graph:shape(call.shape) })
end

function operators.permute(graph, _, x, ...)
  return select("#", ...) > 1 and graph:node("Transpose", { x.name }, { perm = { ... } }) or x.name
end

function operators.slice(graph, call, x, start, step)
  local count = call.shape[call.axis + 1]
  local starts, steps = graph:shape({ start }), graph:shape({ step })
  local ends
  if math.type(start) and math.type(step) and math.type(count) then
    ends = graph:constant({ start + count * step })
  else
    ends = graph:node("Add", { starts, graph:node("Mul", { graph:shape({ count }), steps }) })
  end
  return (graph:node("Slice", { x.name, starts, ends, graph:constant({ call.axis }), steps }))
end

function operators.cat(graph, call, ...)
  local pieces = {}
  for index, piece in ipairs({ ... }) do
    pieces[index] = graph:cast(piece.name, call.type)
  end
  return (graph:node("Concat", pieces, { axis = call.axis }))
end

function operators.gather(graph, call, x, index)
  local inputs = { x.name, graph:cast(index.name, "int64") }
  return (graph:node("GatherElements", inputs, { axis = call.axis }))
end

function operators.index_select(graph, call, x, index)
  return (graph:node("Gather", { x.name, graph:cast(index.name, "int64") }, { axis = call.axis }))
end

---OneHot would count a negative label from the end, where Etude gives zeros.
function operators.one_hot(graph, call, labels)
  local column = graph:unsqueeze(graph:cast(labels.name, "int64"), -1)
  return graph:cast(graph:node("Equal", { column, graph:range(call.shape[2]) }), call.type)
end

---Runtimes reduce and sort few types of integer.
---@param graph etude.onnx.Graph
---@param x etude.onnx.Value
---@return string
local function wide(graph, x)
  return x.type:find("^float") and x.name or graph:cast(x.name, "int64")
end

---@param op string
---@return etude.onnx.Operator
local function reduction(op)
  return function(graph, call, x)
    local axes = {}
    for axis, size in ipairs(call.shape) do
      axes[#axes + 1] = size == 1 and x.shape[axis] ~= 1 and axis - 1 or nil
    end
    if not axes[1] then
      return graph:cast(x.name, call.type)
    end
    local result = op == "ReduceSum" and graph:node(op, { wide(graph, x), graph:constant(axes) })
      or graph:node(op, { wide(graph, x) }, { axes = axes })
    return call.type:find("^float") and result or graph:cast(result, call.type)
  end
end

operators.sum, operators.mean = reduction("ReduceSum"), reduction("ReduceMean")
operators.max, operators.min = reduction("ReduceMax"), reduction("ReduceMin")

for name, op in pairs({ argmax = "ArgMax", argmin = "ArgMin" }) do
  operators[name] = function(graph, call, x)
    return (graph:node(op, { wide(graph, x) }, { axis = call.axis }))
  end
end

for name, largest in pairs({ argsort = 0, argsort_descending = 1 }) do
  operators[name] = function(graph, call, x)
    local inputs = { wide(graph, x), graph:shape({ call.shape[#call.shape] }) }
    local outputs = { graph:new_name("sorted"), graph:new_name("positions") }
    return (select(2, graph:node("TopK", inputs, { largest = largest }, outputs)))
  end
end

function operators.cumsum(graph, _, x)
  return (graph:node("CumSum", { x.name, graph:constant(-1) }))
end

return operators
