---Turns a batch of a model's outputs into the cells of `etude predict`.
local contents = require("etude.serving.contents")
local failure = require("etude.cli.failure")
local images = require("etude.logging.images")
local native = require("etude.native")
local tables = require("etude.tables")
local text = require("etude.logging.text")

local MOST_COLUMNS, MOST_MASK_CLASSES = 4096, 256

---@class etude.cli.Answering
---@field classes? string[]
---@field probabilities? boolean
---@field masks? string
---@field mask_names table<string, boolean> Those taken.

---@alias etude.cli.Cells fun(self: etude.cli.Answering, outputs: any, names: string[]): string[], string[][]

---@param value number
---@return string
local function number_cell(value)
  return math.type(value) == "integer" and tostring(value) or ("%.7g"):format(value)
end

---@param self etude.cli.Answering
---@param count integer
---@return string[]
local function class_cells(self, count)
  if self.classes and #self.classes ~= count then
    failure.fail(("the model has %d outputs, but names %d classes"):format(count, #self.classes))
  end
  local cells = {}
  for label = 0, count - 1 do
    cells[label + 1] = text.csv_cell(self.classes and self.classes[label + 1] or label)
  end
  return cells
end

---@param cells string[]
---@param values any[]
---@param convert? fun(value: any): string
---@return string[]
local function extended(cells, values, convert)
  for _, value in ipairs(values) do
    table.insert(cells, convert and convert(value) or value)
  end
  return cells
end

---@type etude.cli.Cells
local function classes_of(self, logits, names)
  local classes, rows = class_cells(self, logits:size(2)), {}
  local labels, chances = logits:argmax(2):totable(), logits:float():softmax(2):totable()
  for index, name in ipairs(names) do
    local best, all = labels[index] + 1, chances[index]
    local row = { text.csv_cell(name), classes[best], number_cell(all[best]) }
    rows[index] = extended(row, self.probabilities and all or {}, number_cell)
  end
  return extended({ "name", "class", "probability" }, self.probabilities and classes or {}), rows
end

---Images of one name in two folders get masks of two.
---@param self etude.cli.Answering
---@param name string
---@param labels etude.Tensor
---@return string path
local function write_mask(self, name, labels)
  local stem = name:match("[^/]*$"):gsub("%.%w+$", "")
  local file, number = stem, 1
  while self.mask_names[file] do
    number = number + 1
    file = ("%s-%d"):format(stem, number)
  end
  self.mask_names[file] = true
  local path = ("%s/%s.mask.png"):format(self.masks, file)
  native.write_whole_file(path, images.encode(labels:byte():unsqueeze(1):unsqueeze(4))[1].png)
  return path
end

---@type etude.cli.Cells
local function shares_of(self, logits, names)
  local count, labels, rows = logits:size(2), logits:argmax(2), {}
  if self.masks and count > MOST_MASK_CLASSES then
    failure.fail(("a mask holds %d classes, but the model has %d"):format(MOST_MASK_CLASSES, count))
  end
  local shares = labels:one_hot(count, "float32"):mean({ 2, 3 }):totable()
  for index, name in ipairs(names) do
    local mask = self.masks and text.csv_cell(write_mask(self, name, labels[index]))
    rows[index] = extended({ text.csv_cell(name), mask }, shares[index], number_cell)
  end
  return extended({ "name", self.masks and "mask" }, class_cells(self, count)), rows
end

---@type etude.cli.Cells
local function values_of(_, outputs, names)
  local by_name = type(outputs) == "table" and outputs or { prediction = outputs }
  local header, rows = { "name" }, {}
  for _, key in ipairs(tables.sorted_keys(by_name)) do
    local columns = by_name[key]:reshape({ #names, -1 })
    if columns:size(2) > MOST_COLUMNS then
      local problem = "the model gives %s, which is over %d numbers for each sample; "
        .. "for a language model, run: etude generate"
      failure.fail(problem:format(by_name[key]:describe(), MOST_COLUMNS))
    end
    for column = 1, columns:size(2) do
      table.insert(header, text.csv_cell(columns:size(2) > 1 and key .. "_" .. column or key))
    end
    for index, values in ipairs(columns:totable()) do
      rows[index] = extended(rows[index] or { text.csv_cell(names[index]) }, values, number_cell)
    end
  end
  return header, rows
end

---@param outputs any
---@return etude.cli.Cells
local function cells_for_classifier(outputs)
  if type(outputs) == "table" or outputs:size(-1) <= 1 then
    return values_of
  end
  return outputs:dim() == 2 and classes_of or outputs:dim() == 4 and shares_of or values_of
end

---@param model any
---@param options { probabilities?: boolean, masks?: string }
---@return fun(outputs: any, names: string[]): string[], string[][] answers Gives a header and rows.
return function(model, options)
  local self = tables.merge(options, { classes = model.classes, mask_names = {} })
  local classifies = contents.classifies(model, model.classes)
  return function(outputs, names)
    local cells = classifies and cells_for_classifier(outputs) or values_of
    if self.masks and cells ~= shares_of then
      failure.usage("--masks is for a model that gives a class for each pixel")
    elseif self.probabilities and cells ~= classes_of then
      failure.usage("--probabilities is for a model that gives a class for each sample")
    end
    return cells(self, outputs, names)
  end
end
