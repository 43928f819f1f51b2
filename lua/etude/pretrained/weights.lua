---Fills a model from stored tensors. All names and shapes are checked before any value is read.
local errors = require("etude.errors")
local etude = require("etude")
local slots = require("etude.pretrained.slots")
local tables = require("etude.tables")
local text = require("etude.logging.text")

local weights = {}

local FLOAT_TYPES = { float16 = true, bfloat16 = true, float32 = true, float64 = true }

---How one library stores one family. Names are as that library writes them today.
---@class etude.pretrained.Format
---@field family string
---@field options_of fun(config: etude.pretrained.Config, given: table): table, string[]?
---@field stored_names fun(name: string): string[] Several are stacked by rows.
---@field usual_name? fun(stored: string): string Undoes the spellings of older files.
---@field is_transposed? fun(name: string): boolean
---@field is_unused? fun(stored: string, options: table): boolean
---@field copies? table<string, string> Tensors that a file may hold under a second name.
---@field head? string The layer that `num_classes` replaces.
---@field neck? string The layer before it, which comes with a new head if the file lacks it.
---@field dropouts? string[] The options that `dropout` overrides.
---@field processor? string Transformers' default for images.
---@field preprocessing_of? fun(config: etude.pretrained.Config): table?
---@field config_of? fun(options: table, tokenizer?: table): table For Transformers.

---@class etude.pretrained.Loading
---@field source string
---@field format etude.pretrained.Format
---@field entries table<string, etude.pretrained.Entry>
---@field options table
---@field has_new_head boolean

---@param name string
---@param layer? string
---@return boolean
local function is_under(name, layer)
  return layer ~= nil and name:sub(1, #layer + 1) == layer .. "."
end

---Whether the model's tensor keeps the values that it was drawn with.
---@param loading etude.pretrained.Loading
---@param name string
---@return boolean
function weights.is_new(loading, name)
  local format = loading.format
  if loading.has_new_head and is_under(name, format.neck) then
    local weight, bias = format.neck .. ".weight", format.neck .. ".bias"
    return not loading.entries[weight] and not loading.entries[bias]
  end
  return loading.has_new_head and is_under(name, format.head)
end

---@param loading etude.pretrained.Loading
---@param stored string
---@return boolean
local function is_skipped(loading, stored)
  local format = loading.format
  if loading.has_new_head then
    local old_head = format.stored_names(format.head .. ".weight")[1]:match("^(.*)%.")
    if is_under(stored, old_head) then
      return true
    end
  end
  return format.is_unused and format.is_unused(stored, loading.options) or false
end

---@param shape integer[]
---@return string
local function spell(shape)
  return "[" .. table.concat(shape, ", ") .. "]"
end

---@param format etude.pretrained.Format
---@param slot etude.pretrained.Slot
---@param entry etude.pretrained.Entry
---@param parts integer How many entries make up the slot.
---@return string? problem
local function misfit(format, slot, entry, parts)
  local shape = { table.unpack(slot.shape) }
  if format.is_transposed and format.is_transposed(slot.name) then
    shape = { shape[2], shape[1] }
  elseif parts > 1 then
    shape[1] = shape[1] // parts
  end
  if spell(shape) ~= spell(entry.shape) then
    return ("%s is %s and not %s"):format(entry.name, spell(entry.shape), spell(shape))
  elseif FLOAT_TYPES[slot.dtype] and not FLOAT_TYPES[entry.dtype] then
    return ("%s holds %s and not floats"):format(entry.name, entry.dtype)
  end
end

---@param loading etude.pretrained.Loading
---@param problems table<string, string[]>
local function refuse_problems(loading, problems)
  local lines = {}
  for _, kind in ipairs({ "missing", "unexpected", "misshapen" }) do
    local names = problems[kind]
    if #names > 0 then
      lines[#lines + 1] = ("%s: %s"):format(kind, text.one_line(errors.listing(names)))
    end
  end
  if #lines > 0 then
    local may_declare = loading.format.head and not loading.has_new_head
    errors.fail(
      "the tensors of '%s' do not fit the model; %s%s",
      loading.source,
      table.concat(lines, "; "),
      may_declare and ". A new head is declared with num_classes or classes" or ""
    )
  end
end

---@param entry etude.pretrained.Entry
---@return etude.Tensor
local function read(entry)
  return entry.file:read(entry.number)
end

---A second name stands in for an absent first one. If both are there, they must agree.
---@param loading etude.pretrained.Loading
---@param wanted table<string, boolean>
---@return table<string, boolean> redundant
local function resolve_copies(loading, wanted)
  local entries, redundant = loading.entries, {}
  for _, copy in ipairs(tables.sorted_keys(loading.format.copies or {})) do
    local original = loading.format.copies[copy]
    local is_tied = wanted[original] and not wanted[copy] and not is_skipped(loading, copy)
    if is_tied and entries[copy] and not entries[original] then
      entries[original], entries[copy] = entries[copy], nil
    elseif is_tied and entries[copy] then
      local _ <close> = etude.scope()
      local first, second = entries[original], entries[copy]
      if spell(first.shape) ~= spell(second.shape) or read(first):ne(read(second)):any():item() then
        local message = "in '%s', %s differs from %s, though the configuration ties them"
        errors.fail(message, loading.source, second.name, first.name)
      end
      redundant[copy] = true
    end
  end
  return redundant
end

---@param loading etude.pretrained.Loading
---@param emptied etude.pretrained.Slot[]
---@return string[] skipped
local function check(loading, emptied)
  local format, entries, wanted = loading.format, loading.entries, {}
  for _, slot in ipairs(emptied) do
    for _, stored in ipairs(format.stored_names(slot.name)) do
      wanted[stored] = true
    end
  end
  local redundant = resolve_copies(loading, wanted)

  local problems, skipped = { missing = {}, unexpected = {}, misshapen = {} }, {}
  for _, slot in ipairs(emptied) do
    local names = format.stored_names(slot.name)
    for _, stored in ipairs(names) do
      if entries[stored] then
        table.insert(problems.misshapen, (misfit(format, slot, entries[stored], #names)))
      else
        table.insert(problems.missing, stored)
      end
    end
  end
  for _, stored in ipairs(tables.sorted_keys(entries)) do
    if not wanted[stored] then
      local is_expected = redundant[stored] or is_skipped(loading, stored)
      table.insert(is_expected and skipped or problems.unexpected, entries[stored].name)
    end
  end
  refuse_problems(loading, problems)
  return skipped
end

---@param loading etude.pretrained.Loading
---@param slot etude.pretrained.Slot
local function load_slot(loading, slot)
  local format, parts = loading.format, {}
  for index, stored in ipairs(format.stored_names(slot.name)) do
    parts[index] = read(loading.entries[stored])
  end
  local tensor = #parts > 1 and etude.cat(parts, 1) or parts[1]
  local is_transposed = format.is_transposed and format.is_transposed(slot.name)
  slots.fill(slot, is_transposed and tensor:t() or tensor)
end

---@param loading etude.pretrained.Loading
---@param emptied etude.pretrained.Slot[]
---@return string[] loaded The model's names.
---@return string[] skipped The file's names.
function weights.load(loading, emptied)
  local skipped, loaded = check(loading, emptied), {}
  for index, slot in ipairs(emptied) do
    etude.scope(load_slot, loading, slot)
    etude.flush() -- frees what was converted, for the next tensor to use
    loaded[index] = slot.name
  end
  return loaded, skipped
end

return weights
