---ONNX's form of products, attention and norms.

---@type table<string, etude.onnx.Operator>
local operators = {}

-- Hides a key, and unlike minus infinity gives no NaN where all are hidden.
local LOWEST_SCORE = -3e38

---@param graph etude.onnx.Graph
---@param op string
---@param x string
---@param other string|false|nil
---@return string
local function optionally(graph, op, x, other)
  return other and graph:node(op, { x, other }) or x
end

function operators.matmul(graph, _, a, b, bias)
  return optionally(graph, "Add", graph:node("MatMul", { a.name, b.name }), bias and bias.name)
end

function operators.softmax(graph, _, x)
  return (graph:node("Softmax", { x.name }))
end

function operators.log_softmax(graph, _, x)
  return (graph:node("LogSoftmax", { x.name }))
end

---The last query stands at the last key.
---@param graph etude.onnx.Graph
---@param queries etude.Formula
---@param keys etude.Formula
---@return string # How far each key is after each query, in shape (queries, keys).
local function offsets_of(graph, queries, keys)
  local first = graph:node("Sub", { graph:size(keys), graph:size(queries) })
  local positions = graph:unsqueeze(graph:node("Add", { graph:range(queries), first }), 1)
  return (graph:node("Sub", { graph:range(keys), positions }))
end

---@param is_causal boolean
---@return etude.onnx.Operator
local function attention(is_causal)
  return function(graph, call, query, key, value, mask, slopes, scale)
    local dtype, queries, keys = call.type, query.shape[3], key.shape[3]
    local across = graph:node("Transpose", { key.name }, { perm = { 0, 1, 3, 2 } })
    local scores = graph:node("MatMul", { query.name, across })
    scores = graph:node("Mul", { scores, graph:number(scale, dtype) })

    local offsets = (is_causal or slopes) and offsets_of(graph, queries, keys)
    if slopes then
      local distances = graph:cast(graph:node("Abs", { offsets }), dtype)
      local by_head = graph:unsqueeze(graph:cast(slopes.name, dtype), 1, 2)
      scores = graph:node("Sub", { scores, graph:node("Mul", { by_head, distances }) })
    end

    local is_seen = mask and graph:unsqueeze(graph:cast(mask.name, "bool"), 1, 2)
    if is_causal then
      local is_earlier = graph:node("LessOrEqual", { offsets, graph:constant(0) })
      is_seen = optionally(graph, "And", is_earlier, is_seen)
    end
    if is_seen then
      scores = graph:node("Where", { is_seen, scores, graph:constant(LOWEST_SCORE, dtype) })
    end
    local weights = graph:node("Softmax", { scores })
    local may_see_none = mask or is_causal and not graph.is_same_shape({ queries }, { keys })
    if may_see_none then
      weights = graph:node("Where", { is_seen, weights, graph:constant(0, dtype) })
    end
    return (graph:node("MatMul", { weights, value.name }))
  end
end

operators.attention, operators.causal_attention = attention(false), attention(true)

---@param graph etude.onnx.Graph
---@param call etude.onnx.Call
---@param given etude.onnx.Value|false
---@param size etude.Formula
---@param default number
---@return string
local function vector_or(graph, call, given, size, default)
  return given and graph:cast(given.name, call.type) or graph:full({ size }, default, call.type)
end

function operators.batch_norm(graph, call, x, mean, variance, weight, bias, eps)
  return (
    graph:node("BatchNormalization", {
      x.name,
      vector_or(graph, call, weight, call.shape[2], 1),
      vector_or(graph, call, bias, call.shape[2], 0),
      graph:cast(mean.name, call.type),
      graph:cast(variance.name, call.type),
    }, { epsilon = eps })
  )
end

function operators.layer_norm(graph, call, x, weight, bias, eps)
  return (
    graph:node("LayerNormalization", {
      x.name,
      vector_or(graph, call, weight, call.shape[#call.shape], 1),
      bias and graph:cast(bias.name, call.type) or nil,
    }, { epsilon = eps })
  )
end

function operators.rms_norm(graph, call, x, weight, bias, eps)
  local squares = graph:node("Mul", { x.name, x.name })
  local mean = graph:node("ReduceMean", { squares }, { axes = { -1 } })
  local root = graph:node("Sqrt", { graph:node("Add", { mean, graph:number(eps, call.type) }) })
  local result = graph:node("Div", { x.name, root })
  result = optionally(graph, "Mul", result, weight and graph:cast(weight.name, call.type))
  return optionally(graph, "Add", result, bias and graph:cast(bias.name, call.type))
end

---Each group is normalised as one channel of a longer instance.
function operators.group_norm(graph, call, x, weight, bias, eps)
  local groups = call.groups --[[@as integer]]
  local result = graph:node("InstanceNormalization", {
    graph:node("Reshape", { x.name, graph:constant({ 0, groups, -1 }) }),
    graph:full({ groups }, 1, call.type),
    graph:full({ groups }, 0, call.type),
  }, { epsilon = eps })
  result = graph:reshape(result, call.shape)

  local by_channel = { call.shape[2] }
  for axis = 2, #call.shape - 1 do
    by_channel[axis] = 1
  end
  local function spread(vector)
    return vector and graph:reshape(graph:cast(vector.name, call.type), by_channel)
  end
  return optionally(graph, "Add", optionally(graph, "Mul", result, spread(weight)), spread(bias))
end

return operators
