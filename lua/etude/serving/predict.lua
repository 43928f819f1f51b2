---model:predict: a model's scores for raw inputs, through the preprocessing that it carries.
local errors = require("etude.errors")
local etude = require("etude")
local evaluating = require("etude.serving.evaluating")
local open_reader = require("etude.serving.reader")
local tables = require("etude.tables")
local option = etude.option

local OPTIONS =
  { batch_size = option.integer({ default = 32, min = 1, doc = "For inputs that it reads." }) }

---@param inputs any
---@return boolean
local function is_batch(inputs)
  for _, value in pairs(type(inputs) == "table" and inputs or {}) do
    if etude.is_tensor(value) then
      return true
    end
  end
  return false
end

---@param kind string
---@param inputs any
---@return any[]
local function sources_of(kind, inputs)
  local sources = tables.is_list(inputs) and tables.merge(inputs) or { inputs }
  for index, source in ipairs(sources) do
    if kind == "text" and type(source) == "string" then
      sources[index] = { text = source }
    elseif kind == "table" and type(source) == "table" then
      sources[index] = { row = source }
    elseif type(source) ~= "string" and kind ~= "text" then
      errors.fail("predict: this model reads %s inputs, not %s", kind, errors.describe(source))
    end
  end
  return sources
end

---@param first? etude.Tensor
---@param outputs etude.Tensor
---@param name string Of the first sample of `outputs`.
local function check_alike(first, outputs, name)
  if first and table.concat(first:shape(), " ", 2) ~= table.concat(outputs:shape(), " ", 2) then
    local message = "predict: %s gets %s, but earlier inputs got %s; predict each size by itself"
    errors.fail(message, name, outputs:describe(), first:describe())
  end
end

---Runs the model in eval mode, through the preprocessing that it carries.
---@param model any
---@param inputs any A batch, a tensor, or one or a list of: paths, texts, or rows by column.
---@param options? { batch_size?: integer }
---@return any scores With a row for each sample.
return function(model, inputs, options)
  -- `predict(assert(path, "why"))` passes the message on as a second argument.
  options = option.resolve("predict", OPTIONS, type(options) ~= "string" and options or nil)
  local evaluation <close> = evaluating(model)
  if etude.is_tensor(inputs) or is_batch(inputs) then
    return evaluation.forward(etude.is_tensor(inputs) and { input = inputs } or inputs)
  elseif not model.preprocessing then
    errors.fail("predict: the model has no preprocessing, so it takes only a batch or a tensor")
  end

  local reader, scores = open_reader(model.preprocessing, model.tokenizer), {}
  for batch, names in
    reader:batches(sources_of(model.preprocessing.kind, inputs), options.batch_size)
  do
    local outputs = evaluation.forward(batch)
    outputs = type(outputs) == "table" and outputs.logits or outputs
    check_alike(scores[1], outputs, names[1])
    table.insert(scores, reader.restore and reader:restore(outputs) or outputs)
    etude.flush()
  end
  if #scores == 0 then
    errors.fail("predict found nothing to read in %s", errors.describe(inputs))
  end
  return etude.cat(scores)
end
