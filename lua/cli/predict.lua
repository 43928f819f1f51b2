---`etude predict`: a model's answers for files, as CSV.
local engine = require("etude.cli.engine")
local failure = require("etude.cli.failure")
local model_source = require("etude.cli.model_source")

local predict = { summary = "Write a model's answers for files as CSV." }

---@param parser table
function predict.declare(parser)
  model_source.declare(parser)
  parser
    :argument("files", "Images or folders of them, tables, texts, or a batch's safetensors file.")
    :argname("FILE")
    :args("+")
  parser:flag("--probabilities", "Add a column for each class.")
  parser:flag("--skip-bad", "Warn of images that cannot be read, and go on.")
  parser
    :option("--masks", "For segmentation: write each image's labels here, as PNG.")
    :argname("DIR")
  parser
    :option("--batch-size", "Samples to compute at once.", "32")
    :argname("N")
    :convert(engine.whole_number("--batch-size", 1))
end

---Each file holds the fields of one batch, of any number of rows.
---@param paths string[]
---@param batch_size integer
---@return fun(): etude.Batch?, string[]?
local function stored_batches(paths, batch_size)
  local etude = require("etude")
  return coroutine.wrap(function()
    for _, path in ipairs(paths) do
      if not path:find("%.safetensors$") then
        failure.fail(("the model has no preprocessing to read %s with"):format(path))
      end
      local fields, done = etude.data.tensors(etude.load(path)), 0
      for batch in etude.data.Loader(fields, { batch_size = batch_size }):batches() do
        local names = {}
        for row = 1, math.min(batch_size, #fields - done) do
          names[row] = ("%s:%d"):format(path, done + row)
        end
        done = done + #names
        coroutine.yield(batch, names)
      end
    end
  end)
end

---@param sources string[] Files and folders.
---@return string[] paths
local function sound_images(sources)
  local files, native = require("etude.data.image_files"), require("etude.native")
  local paths, faults = {}, {}
  for _, source in ipairs(sources) do
    if native.folder_identity(source) then
      local found = files.find(source, faults, true)
      table.move(found, 1, #found, #paths + 1, paths)
    else
      local fault = native.image_file_fault(source, true)
      table.insert(fault and faults or paths, fault or source)
    end
  end
  files.report("predict", faults, true)
  return paths
end

---@param cells string[]
local function write_row(cells)
  local written, problem = io.stdout:write(table.concat(cells, ","), "\n")
  if not written then
    failure.fail("cannot write the answers: " .. problem)
  end
end

---@param options table
function predict.execute(options)
  local model = model_source.open(options, "either")
  local reader = {
    batches = function(_, ...)
      return stored_batches(...)
    end,
  }
  if model.preprocessing and not options.files[1]:find("%.safetensors$") then
    reader = require("etude.serving.reader")(model.preprocessing, model.tokenizer)
  end

  local sources = options.files
  if options.skip_bad then
    if not (model.preprocessing and model.preprocessing.kind == "image") then
      failure.usage("--skip-bad is for a model that reads images")
    end
    sources = sound_images(sources)
  end

  local answers, columns = require("etude.cli.answers")(model, options), nil
  for batch, names in reader:batches(sources, options.batch_size) do
    local outputs = model:predict(batch)
    outputs = type(outputs) == "table" and outputs.logits or outputs
    local header, rows = answers(reader.restore and reader:restore(outputs) or outputs, names)
    if not columns then
      write_row(header)
      columns = #header
    elseif #header ~= columns then
      local problem =
        "%s gets %d numbers, but the rows before it got %d; predict each size by itself"
      failure.fail(problem:format(names[1], #header - 1, columns - 1))
    end
    for _, row in ipairs(rows) do
      write_row(row)
    end
  end
  if not columns then
    failure.fail("there is nothing to predict in " .. table.concat(options.files, ", "))
  end
end

return predict
