---data.Text: text files and JSON Lines as rows for a language model.
local cache = require("etude.data.text.cache")
local documents = require("etude.data.text.documents")
local errors = require("etude.errors")
local files = require("etude.data.text.files")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")
local token_rows = require("etude.data.text.token_rows")

local OWNER = "data.Text"

local SCHEMA = tables.merge(token_rows.OPTIONS, documents.OPTIONS, {
  length = option.integer({
    required = true,
    min = 1,
    max = token_rows.MAX_LENGTH,
    doc = "Tokens in a row.",
  }),
  task = option.choice({
    choices = { "next_token", "masked" },
    default = "next_token",
    doc = "What is predicted.",
  }),
  pack = option.boolean({ doc = "Fill rows across documents; by default, unless with prompts." }),
  end_marker = option.boolean({
    doc = "End each document with eos_id or sep_id; by default, if there is one.",
  }),
  mask_probability = option.number({ above = 0, max = 1, doc = "For the masked task; 0.15." }),
  split_special_tokens = option.boolean({
    default = false,
    doc = "Read special tokens in the text as plain text.",
  }),
})

local USUAL_MASK_PROBABILITY = 0.15

---@class etude.Text: etude.TokenRows
---@field preprocessing table
---@overload fun(paths: string|string[], options: table): etude.Text
local Text = token_rows.class("Text")

---@param options table
local function check_task(options)
  if options.task ~= "masked" and options.mask_probability then
    errors.fail("%s: mask_probability needs task = 'masked'", OWNER)
  elseif options.task == "masked" and options.prompt then
    errors.fail("%s: prompts are for task = 'next_token'", OWNER)
  elseif options.task == "masked" and not options.tokenizer.mask_id then
    errors.fail("%s: task = 'masked' needs a tokenizer with a [MASK] token", OWNER)
  end
end

---@param options table
---@param pack boolean
---@return integer?
local function end_id_for(options, pack)
  local tokenizer, is_masked = options.tokenizer, options.task == "masked"
  local id = is_masked and tokenizer.sep_id or tokenizer.eos_id or tokenizer.sep_id
  if options.end_marker and not id then
    errors.fail("%s: end_marker needs a tokenizer with an end token, such as <|endoftext|>", OWNER)
  end
  local row_ends_itself = is_masked and not pack and tokenizer.sep_id
  return options.end_marker ~= false and not row_ends_itself and id or nil
end

---@param source etude.Source
---@param options table
local function warn_of_cuts(source, options)
  local cut, without_target = native.count_cut_rows(source)
  if without_target == #source then
    errors.fail(
      "%s: every prompt fills the length, %d, so nothing is learnt",
      OWNER,
      options.length
    )
  elseif cut > 0 then
    errors.warn(
      "%d of %d documents lose their end to the length, %d%s",
      cut,
      #source,
      options.length,
      without_target > 0 and (", and %d their whole response"):format(without_target) or ""
    )
  end
end

---@param given_paths string|string[]
---@param given table
function Text:init(given_paths, given)
  local paths, options = files.expand(OWNER, given_paths), option.resolve(OWNER, SCHEMA, given)
  check_task(options)
  local pack = options.pack or options.pack == nil and not options.prompt
  local reading = documents.settle(OWNER, paths, options)
  self._file = cache.open({
    paths = paths,
    tokenizer = options.tokenizer,
    folder = options.cache,
    settings = reading,
    literal = options.split_special_tokens,
    end_id = end_id_for(options, pack),
    write = function(writer)
      documents.read(paths, reading, writer)
    end,
  })

  local facts = self._file:facts()
  self.tokenizer = options.tokenizer
  self.preprocessing = { kind = "text", max_length = options.length }
  self._plan = {
    task = options.task,
    length = options.length,
    pack = pack,
    first = 0,
    count = pack and facts.tokens or facts.documents,
    mask_probability = options.mask_probability or USUAL_MASK_PROBABILITY,
    group_by_length = options.group_by_length,
  }
  self:_use()
  if #self == 0 then
    errors.fail("%s: there is no text to learn from in %s", OWNER, table.concat(paths, ", "))
  end
  warn_of_cuts(self._source, options)
end

return Text
