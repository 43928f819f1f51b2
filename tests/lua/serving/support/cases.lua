-- Models to trace. A case has a name, a model, the options to trace it with, and other batches.
local etude = require("etude")
local inputs = require("lua.tensor.operators.inputs")
local rows = require("lua.tensor.operators.rows")
local tables = require("etude.tables")
local trial = require("lua.tensor.operators.trial")

local nn = etude.nn
local cases = {}

cases.Function = etude.model("Function")

function cases.Function:init(compute)
  self.compute = compute
end

function cases.Function:forward(batch)
  return self.compute(batch)
end

-- Random draws, losses, batch statistics, writes in place, and what reads its input's values.
local FOR_TRAINING = {
  "rand",
  "dropout",
  "drop_path",
  "multinomial",
  "etude%.cross_entropy",
  "dice_loss",
  "training = true",
  "histc",
  "standardize_weight",
  "%l_%(",
}

function cases.is_for_training(expression)
  for _, pattern in ipairs(FOR_TRAINING) do
    if expression:find(pattern) then
      return true
    end
  end
  return false
end

local FIELDS = { "a", "b", "c", "d", "e" }

-- Each operand is the first row of a field, so its own shape stays fixed.
local function operator_case(row, shapes, dtype)
  local one, batch = trial.new(row, shapes, dtype, "row_major"), { a = etude.ones({ 1 }) }
  for number, input in ipairs(one.inputs) do
    if #input.shape == 8 or inputs.count(input.shape) == 0 then
      return nil
    end
    batch[FIELDS[number]] = inputs.build(input, "row_major"):detach():unsqueeze(1)
  end
  local model = cases.Function(function(given)
    local operands = {}
    for number = 1, #one.inputs do
      operands[number] = given[FIELDS[number]][1]
    end
    return one.apply(etude, table.unpack(operands))
  end)
  return { name = one.name, model = model, options = { example = batch }, batches = { batch } }
end

-- The table of operators: each row's first shapes, or all of them and its types of integer.
function cases.operators(is_whole)
  local found = {}
  for _, row in ipairs(rows) do
    if not cases.is_for_training(row[2]) then
      for number = 1, is_whole and #row.shapes or 1 do
        found[#found + 1] = operator_case(row, row.shapes[number], "float32")
      end
      for _, dtype in ipairs(is_whole and row.types or {}) do
        local shapes = row.shapes[#row.shapes[1] > 0 and #row.shapes[1][1] == 0 and 3 or 1]
        if not dtype:find("float") then
          found[#found + 1] = operator_case(row, shapes or row.shapes[1], dtype)
        end
      end
    end
  end
  return found
end

-- Of x in shape (batch, length, 4), `image` in (batch, 4, length, 1), and the sizes B and T.
local SIZED = {
  "x:reshape({ B * T, 4 }) * T + B",
  "x:reshape({ T, B, 4 }):sum(1) / (T + 0.5)",
  "x:slice(2, 2, -1) - x:slice(2, 1, -2)",
  "x:select(2, -1)",
  "x:flip({ 2 }):cumsum(2)",
  "etude.cat({ x, x:narrow(2, 1, 1), x }, 2):max(2)",
  "x:pad({ 0, 0, 2, 1 }, { mode = 'replicate' })",
  "etude.full({ B, T }, 2.5) + etude.arange(0.5, T, 1) + etude.arange(T, 0, -1)",
  "x:matmul(x:transpose(2, 3)):softmax(2):log_softmax(3)",
  "x:argsort(2):one_hot(T) + x:argmax(2):sum() + x:argmin(3):sum()",
  "x:masked_fill(x:gt(0), -math.huge):exp() + x:clamp(-T, 0.1)",
  "etude.rotary(x:unsqueeze(2))",
  "etude.layer_norm(x:transpose(2, 3)) + etude.group_norm(x:transpose(2, 3), 2)",
  "etude.attention(image, image, image, { causal = true, alibi = etude.alibi_slopes(4) })",
  "etude.attention(image:select(3, 1):unsqueeze(3), image, image, { causal = true })",
  "etude.attention(image, image, image, { mask = x:select(3, 1):gt(0.5), causal = true })",
  "etude.conv2d(image, etude.ones({ 2, 4, 3, 1 }), { padding = { 2, 0 } })",
  "etude.conv_transpose2d(image, etude.ones({ 4, 2, 3, 1 }), { stride = 2, output_padding = 1 })",
  "etude.interpolate(image, { scale_factor = 3 })",
  "etude.interpolate(image, { size = { 5, 2 }, mode = 'bilinear' })",
  "etude.adaptive_avg_pool2d(image, { 3, 1 }) + etude.adaptive_avg_pool2d(image, 1)",
  "(x * 4):long() // (x * 2):long():flip({ 3 }) + (x * 4):long() % (x * 2):long():flip({ 3 })",
  "x // x:flip({ 3 }) + x % x:flip({ 3 })",
}

function cases.sized()
  local found = {}
  for index, expression in ipairs(SIZED) do
    local compute = assert(load("local etude, x, image, B, T = ...; return " .. expression))
    local function forward(batch)
      local x = batch.input
      return compute(etude, x, x:transpose(2, 3):unsqueeze(4), x:size(1), x:size(2))
    end
    found[index] = {
      name = expression,
      model = cases.Function(forward),
      options = { example = { input = etude.randn({ 1, 6, 4 }) }, length = true },
      batches = { { input = etude.randn({ 1, 2, 4 }) }, { input = etude.randn({ 4, 17, 4 }) } },
    }
  end
  return found
end

-- A user's own: two inputs, two outputs, a buffer, a table made in forward, and a weight whose name
-- is an output's.
cases.Own = etude.model("Own")

function cases.Own:init()
  self.embed, self.attend = nn.Embedding(20, 8), nn.MultiheadAttention(8, 2, { alibi = true })
  self.norm, self.score = nn.BatchNorm1d(8), nn.Parameter(etude.randn({ 8 }))
  self.norm.running_mean:normal_(0, 1)
end

function cases.Own:forward(batch)
  local pooled = self.norm(self.attend(self.embed(batch.input)):mean(2) + batch.extra)
  local scale = etude.tensor({ 1.0, 2.0 })
  return { logits = pooled:narrow(2, 1, 2) * scale, score = pooled:matmul(self.score) }
end

function cases.own_batch(count, length)
  return { input = etude.randint(0, 20, { count, length }), extra = etude.randn({ count, 8 }) }
end

local function texts(count, length)
  return { input = etude.randint(0, 50, { count, length }) }
end

local function padded_texts(count, length)
  local batch = texts(count, length)
  batch.attention_mask = etude.arange(length):le(etude.arange(count):unsqueeze(2) + 1):long()
  batch.token_type_ids = etude.randint(0, 2, { count, length })
  return batch
end

local function images(channels)
  return function(count)
    return { input = etude.randn({ count, channels, 32, 32 }) }
  end
end

local function noisy_images(count)
  local batch = images(1)(count)
  batch.time, batch.labels = etude.randint(0, 1000, { count }), etude.randint(0, 2, { count })
  return batch
end

local function table_rows(count)
  return { input = etude.randn({ count, 4 }) }
end

cases.GPT2 = { vocab_size = 50, n_positions = 20, n_embd = 16, n_layer = 2, n_head = 2 }
cases.MODERN = tables.merge(cases.GPT2, {
  positions = "rotary",
  norm = "rms",
  qk_norm = true,
  activation = "squared_relu",
  bias = false,
  tie_embeddings = false,
})
local BERT = {
  vocab_size = 50,
  max_position_embeddings = 20,
  hidden_size = 16,
  intermediate_size = 16,
  num_hidden_layers = 1,
  num_attention_heads = 2,
}

local FAMILIES = {
  { "gpt2", cases.GPT2, texts },
  { "gpt2", cases.MODERN, texts },
  { "bert", BERT, padded_texts },
  { "bert", tables.merge(BERT, { task = "classify", num_classes = 3 }), padded_texts },
  { "vit", { image_size = 32, patch_size = 8, width = 16, depth = 1, heads = 2 }, images(3) },
  { "resnet", { depth = 20 }, images(3) },
  { "efficientnet", { width_multiplier = 0.1, depth_multiplier = 0.1 }, images(3) },
  { "unet", { widths = { 4, 8, 8 } }, images(4) },
  { "diffusion", { width = 4, num_classes = 2 }, noisy_images },
  { "mnist", {}, images(1) },
  { "mlp", { inputs = 4, outputs = 3 }, table_rows },
  { "deeplab", { depth = 18, head_width = 8, output_stride = 16 }, images(3), is_large = true },
}

-- In eval mode, with no layer that starts at zero and no two norms alike.
function cases.disturbed(model)
  for _, tensor in pairs(model:state_dict()) do
    if tensor:is_floating_point() and tensor:numel() < 5000 then
      tensor:detach():add_(0.1 * etude.randn_like(tensor))
    end
  end
  return model:eval()
end

local function model_case(name, model, make_batch)
  return {
    name = name,
    model = cases.disturbed(model),
    options = { example = make_batch(1, 6) },
    batches = { make_batch(1, 1), make_batch(4, 19) },
  }
end

function cases.models(with_large)
  local found = { model_case("a user's own", cases.Own(), cases.own_batch) }
  for _, family in ipairs(FAMILIES) do
    if with_large or not family.is_large then
      found[#found + 1] = model_case(family[1], etude.models[family[1]](family[2]), family[3])
    end
  end
  return found
end

-- Equal in type and shape, in what is not finite, and otherwise to within `tolerance` of the scale.
function cases.mismatch(expected, actual, tolerance)
  if not etude.is_tensor(expected) then
    for name, tensor in pairs(expected) do
      local problem = cases.mismatch(tensor, actual[name], tolerance)
      if problem then
        return name .. ": " .. problem
      end
    end
    return nil
  elseif expected:describe() ~= actual:describe() then
    return ("%s in place of %s"):format(actual:describe(), expected:describe())
  end
  local _ <close> = etude.scope()
  expected, actual = expected:detach():double(), actual:detach():double()
  local scale = expected:masked_fill(~expected:isfinite(), 0):abs():max()
  local is_same = expected:eq(actual) | (expected:isnan() & actual:isnan())
  local is_close = (expected - actual):abs():le(scale * tolerance)
  if not (is_same | is_close):all():item() then
    return ("off by %s of %s"):format((expected - actual):abs():max():item(), scale:item())
  end
end

return cases
