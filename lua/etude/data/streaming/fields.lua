---Which columns of the streams become the fields of a sample.
local errors = require("etude.errors")
local tables = require("etude.tables")

local fields = {}

local OWNER = "data.Streaming"

---@class etude.StreamField
---@field name string
---@field column string
---@field encoding? string In the last shard.

---@param given? table
---@param schema etude.MDSSchema
---@return table<string, string> columns By field.
local function wanted_columns(given, schema)
  local wanted = {}
  for _, column in ipairs(given and {} or schema) do
    wanted[column.name] = column.name
  end
  for name, column in pairs(given or {}) do
    if type(column) ~= "string" then
      errors.fail("%s: columns is like { 'text' } or { input = 'image', target = 'label' }", OWNER)
    end
    wanted[type(name) == "string" and name or column] = column
  end
  if next(wanted) == nil then
    errors.fail("%s: there is no column to read", OWNER)
  end
  return wanted
end

---@param chosen etude.StreamField[]
---@param schema etude.MDSSchema
---@param source string
local function check_schema(chosen, schema, source)
  local encodings = {}
  for _, column in ipairs(schema) do
    encodings[column.name] = column.encoding
  end
  for _, field in ipairs(chosen) do
    field.encoding = encodings[field.column]
    if not field.encoding then
      errors.unknown(source, "column", field.column, tables.sorted_keys(encodings))
    elseif field.encoding == "pkl" then
      errors.fail(
        "%s: the column '%s' is refused: it holds Python pickles, which are programs that loading "
          .. "would run; write it again as json, ndarray or bytes, or leave it out with columns",
        source,
        field.column
      )
    end
  end
end

---@param list etude.Stream[]
---@param given? table
---@return etude.StreamField[]
function fields.choose(list, given)
  local wanted, chosen = wanted_columns(given, list[1].facts.schemas[1]), {}
  for place, name in ipairs(tables.sorted_keys(wanted)) do
    chosen[place] = { name = name, column = wanted[name] }
  end
  for _, stream in ipairs(list) do
    for _, schema in ipairs(stream.facts.schemas) do
      if not given and #schema ~= #chosen then
        local advice = "name those that all have with the option columns"
        errors.fail("%s: the columns differ among the shards; %s", stream.store.address, advice)
      end
      check_schema(chosen, schema, stream.store.address)
    end
  end
  return chosen
end

---What a transform acts on.
---@param chosen etude.StreamField[]
---@return integer image
---@return integer? mask
function fields.images(chosen)
  local places = {}
  for place, field in ipairs(chosen) do
    local encoding = field.encoding
    local is_exact = encoding == "pil" or encoding == "png"
    local is_photo = encoding == "jpeg" or encoding == "bytes"
    places[field.name] = (is_exact or is_photo and field.name == "input") and place or nil
  end
  if not places.input then
    local advice = "name it as in columns = { input = 'image', target = 'label' }"
    errors.fail("%s: a transform needs an image as the field input; %s", OWNER, advice)
  end
  return places.input, places.target
end

return fields
