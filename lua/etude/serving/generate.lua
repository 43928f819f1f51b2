---model:generate: continues a text, or a list of token ids, with a language model.
local errors = require("etude.errors")
local etude = require("etude")
local native = require("etude.native")
local sampling = require("etude.serving.sampling")
local tables = require("etude.tables")
local option = etude.option

local OPTIONS = tables.merge(sampling.OPTIONS, {
  include_prompt = option.boolean({ default = true, doc = "Start the result with the prompt." }),
  tokenizer = option.any({ doc = "In place of the model's." }),
  on_text = option.func({ doc = "Gets each piece of new text as it is made." }),
})

---@param tokenizer any
---@param prompt any
---@return integer[]
local function ids_of(tokenizer, prompt)
  if tables.is_list(prompt) then
    return prompt
  elseif type(prompt) ~= "string" then
    errors.fail("generate needs a text or a list of ids, but got %s", errors.describe(prompt))
  elseif not tokenizer then
    errors.fail("generate: the model has no tokenizer; set model.tokenizer, or give a list of ids")
  elseif prompt == "" then
    return tokenizer.eos_id and { tokenizer.eos_id } or tokenizer:encode("\n")
  end
  return tokenizer:encode(prompt)
end

---@param model any
---@param ids integer[]
---@param new_tokens integer
---@return etude.Decoder
local function decoder_after(model, ids, new_tokens)
  local program = model._program
    or etude.trace(model, { input = etude.zeros({ 1, 1 }, "int64") }, { length = true })
  local most = math.type(model.max_length) == "integer" and model.max_length or math.maxinteger
  local decoder = program:decoder(math.max(1, math.min(most, #ids + new_tokens)))
  for index = math.max(1, #ids - most + 1), #ids do
    decoder:append(ids[index])
  end
  return decoder
end

---Continues a text and gives a text, or continues a list of ids and gives a list.
---@param model any
---@param prompt string|integer[]
---@param options? table
---@return string|integer[]
return function(model, prompt, options)
  options = option.resolve("generate", OPTIONS, options)
  if model.family == "bert" then
    errors.fail("generate needs a model that predicts the next token, which BERT does not")
  end
  local tokenizer = options.tokenizer or model.tokenizer
  local seed = options.seed or native.random_key()
  local ids = ids_of(tokenizer, prompt)
  local decoder <close> = decoder_after(model, ids, options.max_new_tokens)

  local result = options.include_prompt and (ids == prompt and tables.merge(ids) or { prompt })
    or {}
  local text_of = ids ~= prompt and tokenizer:decoder()
  local function add(id)
    local piece = text_of and text_of(id) or id
    table.insert(result, piece)
    if text_of and options.on_text and piece ~= "" then
      options.on_text(piece)
    end
  end

  local tokens = tokenizer and tokenizer.vocab_size
  for _ = 1, options.max_new_tokens do
    local id = decoder:next(options.temperature, options.top_k or 0, options.top_p, seed, tokens)
    if options.stop_at_end and tokenizer and id == tokenizer.eos_id then
      break
    end
    add(id)
  end
  if not text_of then
    return result
  end
  add(nil)
  return table.concat(result)
end
