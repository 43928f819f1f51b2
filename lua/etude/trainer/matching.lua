---Sees that a run's data sets and its model mean the same by each label and each feature.
local errors = require("etude.errors")
local tables = require("etude.tables")

local matching = {}

---@param loader any
---@return any
local function dataset_of(loader)
  return loader and rawget(loader, "dataset")
end

---@param holder any A data set or a model.
---@return string[]?
local function classes_of(holder)
  local classes = type(holder) == "table" and rawget(holder, "classes")
  return tables.is_list(classes) and type(classes[1]) == "string" and classes or nil
end

---@param own string[]
---@param wanted string[]
---@return string? name The first of `own` that has another number in `wanted`.
---@return string? name The first that `wanted` lacks.
local function compare_classes(own, wanted)
  local position_of, moved, missing = {}, nil, nil
  for position, name in ipairs(wanted) do
    position_of[name] = position
  end
  for position, name in ipairs(own) do
    moved = moved or wanted[position] ~= name and name or nil
    missing = missing or not position_of[name] and name or nil
  end
  return moved, missing
end

---Gives the classes of a data set for evaluation the numbers that they have in training. Without a
---training set it goes by the model's names, if those cover the data set's.
---@param dataset any
---@param training any
---@param model any
local function renumber(dataset, training, model)
  local trained = classes_of(training)
  local own, wanted = classes_of(dataset), trained or classes_of(model)
  if not (own and wanted) then
    return
  end
  local moved, missing = compare_classes(own, wanted)
  if not moved or missing and not trained then
    return
  elseif not dataset.set_classes then
    errors.fail(
      "the class '%s' has another number in evaluation than in training; "
        .. "open both data sets with the same classes",
      moved
    )
  end
  dataset:set_classes(wanted)
end

---@param holder any A data set or a model.
---@return table?
local function table_encoding_of(holder)
  local preprocessing = type(holder) == "table" and rawget(holder, "preprocessing")
  return type(preprocessing) == "table" and preprocessing.kind == "table" and preprocessing or nil
end

---@param holder any
---@param other any
---@return string? column The first that the two encode differently, if both are of tables.
local function differing_column(holder, other)
  local own, others = table_encoding_of(holder), table_encoding_of(other)
  return own and others and require("etude.data.table.description").difference(own, others)
end

---Training data is never renumbered, since class weights may have been counted from it.
---@param options table The Trainer's.
function matching.check_training(options)
  local training = dataset_of(options.train_dataloader)
  local column = differing_column(training, options.model)
  if column then
    errors.fail(
      "the table for training encodes '%s' otherwise than the model; open it with like = model",
      column
    )
  end
  local own, named = classes_of(training), classes_of(options.model)
  local moved, missing = compare_classes(own or {}, named or {})
  if moved and not missing then
    errors.fail(
      "the class '%s' has another number in the training data than in model.classes; "
        .. "open the data with classes = model.classes, or set model.classes to the data's",
      moved
    )
  end
end

---@param loader any For evaluation.
---@param options table The Trainer's.
function matching.match_evaluation(loader, options)
  local dataset, training = dataset_of(loader), dataset_of(options.train_dataloader)
  local column = differing_column(dataset, training) or differing_column(dataset, options.model)
  if column then
    errors.fail(
      "the table for evaluation encodes '%s' otherwise than training does; "
        .. "open it with like = the table for training, or the loaded model",
      column
    )
  end
  renumber(dataset, training, options.model)
end

return matching
