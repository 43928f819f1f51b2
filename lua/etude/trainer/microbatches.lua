---Cuts a batch into microbatches, and finds the size that fits a memory limit.
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

local functions = native.functions

local microbatches = {}

local BYTES = { b = 1, kb = 2 ^ 10, mb = 2 ^ 20, gb = 2 ^ 30, tb = 2 ^ 40 }

---The rest is left to the data, the libraries and other programs.
local DEFAULT_SHARE_OF_DEVICE = 0.8

---@param spec? etude.OptionSpec
---@return etude.Option
function microbatches.size_option(spec)
  local count = option.integer({ min = 1 }).accept
  return option.custom("an integer of at least 1, or 'auto'", function(value)
    return value == "auto" and value or count(value)
  end, spec)
end

---@param spec? etude.OptionSpec
---@return etude.Option
function microbatches.memory_option(spec)
  return option.custom("a number of bytes, or a size such as '512mb' or '8gb'", function(value)
    if type(value) == "string" then
      local whole, fraction, unit = value:lower():match("^(%d+)%.?(%d*)%s*(%a+)$")
      unit = unit and BYTES[unit:gsub("ib$", "b")]
      value = unit and tonumber(whole .. fraction) / 10 ^ #fraction * unit
    end
    return type(value) == "number" and value >= 1 and value < 2 ^ 63 and math.floor(value) or nil
  end, spec)
end

---Tensors and lists with one entry for each row are cut, in nested tables too. The rest is repeated.
---@param batch table
---@param rows integer The whole batch's.
---@param first integer From 1.
---@param count integer
---@return table
function microbatches.cut(batch, rows, first, count)
  local piece = {}
  for _, name in ipairs(tables.sorted_keys(batch)) do
    local value = batch[name]
    if functions.is_tensor(value) and value:dim() > 0 and #value == rows then
      value = value:narrow(1, first, count)
    elseif tables.is_list(value) and #value == rows then
      value = table.move(value, first, first + count - 1, 1, {})
    elseif tables.is_plain(value) then
      value = microbatches.cut(value, rows, first, count)
    end
    piece[name] = value
  end
  return piece
end

---Grows when a method makes images larger or sequences longer, and so calls for fitting again.
---@param batch etude.Batch
---@param rows integer
---@return integer
function microbatches.elements_per_row(batch, rows)
  local elements = 0
  for _, value in pairs(batch) do
    if functions.is_tensor(value) and value:dim() > 0 and #value == rows then
      elements = elements + value:numel() // rows
    end
  end
  return elements
end

---@param bytes integer
---@return string
local function spell(bytes)
  return ("%d MiB"):format(math.ceil(bytes / 2 ^ 20))
end

---@param size integer
---@param peak integer Bytes.
---@param limit? integer
function microbatches.check_fits(size, peak, limit)
  limit = limit or functions.info().memory_bytes
  if peak > limit then
    errors.fail(
      "a microbatch of %d will need %s, but there are %s; "
        .. "try device_train_microbatch_size = 'auto'",
      size,
      spell(peak),
      spell(limit)
    )
  end
end

---The largest size whose peak fits, evened out so that the pieces are alike.
---@param rows integer
---@param limit? integer
---@param peak_of fun(size: integer): integer Bytes.
---@return integer
function microbatches.fit(rows, limit, peak_of)
  limit = limit or math.floor(functions.info().memory_bytes * DEFAULT_SHARE_OF_DEVICE)
  local peak = peak_of(rows)
  if peak <= limit then
    return rows
  end

  -- From above, because a batch norm may refuse the smallest sizes.
  local fits, too_large = 0, rows
  while too_large - fits > 1 do
    local size = (fits + too_large + 1) // 2
    peak = peak_of(size)
    if peak <= limit then
      fits = size
    else
      too_large = size
    end
  end
  if fits == 0 then
    errors.fail(
      "even a microbatch of 1 needs %s, but memory_limit is %s",
      spell(peak),
      spell(limit)
    )
  end
  local pieces = -(-rows // fits)
  return -(-rows // pieces)
end

return microbatches
