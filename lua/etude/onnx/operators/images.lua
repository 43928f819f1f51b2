---ONNX's form of convolutions, pools and resizing.
local tables = require("etude.tables")

local HEIGHT, WIDTH = 3, 4

---@type table<string, etude.onnx.Operator>
local operators = {}

---@param call etude.onnx.Call
---@param more? table
---@return table attributes
local function geometry(call, more)
  local top, left = table.unpack(call.padding)
  return tables.merge({ strides = call.stride, pads = { top, left, top, left } }, more or {})
end

function operators.conv2d(graph, call, x, weight, bias)
  local attributes = geometry(call, { dilations = call.dilation, group = call.groups })
  return (graph:node("Conv", { x.name, weight.name, bias and bias.name or nil }, attributes))
end

---@param size etude.Formula
---@return integer # At a batch and a length of 0.
local function constant_part(size)
  return type(size) == "table" and (size.plus or 0) or size --[[@as integer]]
end

---The output padding is what the result has beyond the least size, whatever the length.
function operators.conv_transpose2d(graph, call, x, weight)
  local extra = {}
  for side, axis in ipairs({ HEIGHT, WIDTH }) do
    local reach = (constant_part(weight.shape[axis]) - 1) * call.dilation[side] + 1
    local least = (constant_part(x.shape[axis]) - 1) * call.stride[side] + reach
    extra[side] = constant_part(call.shape[axis]) - least + 2 * call.padding[side]
  end
  local attributes = { dilations = call.dilation, group = call.groups, output_padding = extra }
  return (graph:node("ConvTranspose", { x.name, weight.name }, geometry(call, attributes)))
end

function operators.max_pool2d(graph, call, x)
  return (graph:node("MaxPool", { x.name }, geometry(call, { kernel_shape = call.window })))
end

for name, counts_padding in pairs({ avg_pool2d = 1, avg_pool2d_unpadded = 0 }) do
  operators[name] = function(graph, call, x)
    local attributes = { kernel_shape = call.window, count_include_pad = counts_padding }
    return (graph:node("AveragePool", { x.name }, geometry(call, attributes)))
  end
end

---Output i of O takes input j of I if their spans overlap: i I < (j + 1) O and j O < (i + 1) I.
---@param graph etude.onnx.Graph
---@param inputs etude.Formula
---@param outputs etude.Formula
---@param dtype etude.Dtype
---@return string weights Shape (outputs, inputs).
local function averaging_matrix(graph, inputs, outputs, dtype)
  local input_count, output_count = graph:size(inputs), graph:size(outputs)
  local own_start = graph:unsqueeze(graph:node("Mul", { graph:range(outputs), input_count }), 1)
  local other_start = graph:node("Mul", { graph:range(inputs), output_count })
  local overlaps = graph:node("And", {
    graph:node("Less", { own_start, graph:node("Add", { other_start, output_count }) }),
    graph:node("Less", { other_start, graph:node("Add", { own_start, input_count }) }),
  })
  local ones = graph:cast(overlaps, dtype)
  return (graph:node("Div", { ones, graph:node("ReduceSum", { ones, graph:constant({ 1 }) }) }))
end

function operators.adaptive_avg_pool2d(graph, call, x)
  if call.shape[HEIGHT] == 1 and call.shape[WIDTH] == 1 then
    return (graph:node("GlobalAveragePool", { x.name }))
  end
  local rows = averaging_matrix(graph, x.shape[HEIGHT], call.shape[HEIGHT], call.type)
  local columns = averaging_matrix(graph, x.shape[WIDTH], call.shape[WIDTH], call.type)
  local shorter = graph:node("MatMul", { rows, x.name })
  return (graph:node("MatMul", { shorter, graph:node("Transpose", { columns }) }))
end

function operators.resize_bilinear(graph, call, x)
  local attributes = { mode = "linear", coordinate_transformation_mode = "half_pixel" }
  return (graph:node("Resize", { x.name, "", "", graph:shape(call.shape) }, attributes))
end

---Resize works out its positions in floats, which can round to the neighbour of ours.
function operators.resize_nearest(graph, call, x)
  local result = x.name
  for axis = HEIGHT, WIDTH do
    local size = call.shape[axis]
    local scaled = graph:node("Mul", { graph:range(size), graph:size(x.shape[axis]) })
    local positions = graph:node("Div", { scaled, graph:size(size) })
    result = graph:node("Gather", { result, positions }, { axis = axis - 1 })
  end
  return result
end

return operators
