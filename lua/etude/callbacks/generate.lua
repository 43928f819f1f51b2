local contents = require("etude.serving.contents")
local etude = require("etude")
local sampling = require("etude.serving.sampling")
local tables = require("etude.tables")

local option = etude.option

---Logs what a language model makes of some prompts, as the table `generations`.
---@class etude.callbacks.Generate: etude.Listener
---@field last_batch? integer After which it last generated.
---@field _tokenizer any
---@overload fun(options: table): etude.callbacks.Generate
local Generate = etude.callback(
  "Generate",
  tables.merge(sampling.OPTIONS, {
    prompts = option.list_of(
      option.string(),
      { required = true, doc = "The texts to continue, one at a time." }
    ),
    interval = option.interval({ required = true, doc = "How often, besides at the end." }),
    tokenizer = option.any({ doc = "By default the training data's, or else the model's." }),
  })
)

---@param state etude.State
---@param prompt string
---@param count integer
---@return string
function Generate:_continue(state, prompt, count)
  local options = { tokenizer = self._tokenizer, include_prompt = false }
  for name in pairs(sampling.OPTIONS) do
    options[name] = self.options[name]
  end
  options.max_new_tokens = count
  return state.model:generate(prompt, options)
end

---A model that cannot generate is refused before the first step.
---@param state etude.State
function Generate:fit_start(state)
  local sources = { tokenizer = self.options.tokenizer, dataset = contents.dataset_of(state) }
  self._tokenizer = contents.carried(state.model, sources).tokenizer
  if not self._tokenizer then
    etude.fail("Generate needs a tokenizer: give it one, or set model.tokenizer")
  end
  self:_continue(state, self.options.prompts[1], 0)
end

---@param state etude.State
---@param logger etude.Logger
function Generate:_log(state, logger)
  if self.last_batch == state.timestamp.batch then
    return
  end
  self.last_batch = state.timestamp.batch
  local _ <close> = state:use_evaluated_weights()
  local rows = {}
  for index, prompt in ipairs(self.options.prompts) do
    rows[index] = { prompt, self:_continue(state, prompt, self.options.max_new_tokens) }
  end
  logger:log_table({ name = "generations", columns = { "prompt", "generation" }, rows = rows })
end

---@param state etude.State
---@param logger etude.Logger
function Generate:batch_end(state, logger)
  if self.options.interval:is_due(state) then
    self:_log(state, logger)
  end
end

Generate.epoch_end, Generate.iteration_end = Generate.batch_end, Generate.batch_end

---@param state etude.State
---@param logger etude.Logger
function Generate:fit_end(state, logger)
  local time = self.options.interval.time
  if not time then
    self:batch_end(state, logger)
  elseif time.value > 0 and state:elapsed_duration() >= 1 then
    self:_log(state, logger)
  end
end

return Generate
