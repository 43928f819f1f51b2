---`etude inspect`: describes weights, a checkpoint, a model folder or a data set, and verifies it.
local engine = require("etude.cli.engine")
local facts = require("etude.cli.facts")
local failure = require("etude.cli.failure")
local units = require("etude.cli.units")

local inspect =
  { summary = "Describe and verify a checkpoint, weights, a model folder or a data set." }

local WIDEST_COLUMN = 60

local print_fact, shown = facts.print, facts.shown

---@param parser table
function inspect.declare(parser)
  parser
    :argument("file", "A file or an MDS data set, by path or URL, or a model folder.")
    :argname("FILE")
  parser:flag("--quick", "Read only the index of a data set.")
end

---@param map any
---@return any[]
local function keys_of(map)
  return type(map) == "table" and require("etude.tables").sorted_keys(map) or {}
end

---@param root table
---@param summary etude.CheckpointSummary
---@param version string
local function print_checkpoint(root, summary, version)
  local kind = summary.weights_only and "checkpoint of weights only" or "checkpoint"
  print_fact("kind", ("%s, format %s"):format(kind, version))
  print_fact("run", summary.run_name)
  print_fact("time", ("epoch %d, batch %d"):format(summary.epoch, summary.batch))
  if summary.metric then
    print_fact("score", ("%s = %s"):format(summary.metric, summary.score))
  end
  for _, role in ipairs({ "algorithms", "callbacks", "loggers" }) do
    local names = keys_of(root[role])
    if #names > 0 then
      print_fact(role, table.concat(names, ", "))
    end
  end
  for _, key in ipairs(keys_of(root.metadata)) do
    if type(root.metadata[key]) ~= "table" then
      print_fact(key, root.metadata[key])
    end
  end
end

---@param entries etude.StoredTensor[]
local function print_tensors(entries)
  local elements, bytes, width = 0, 0, 0
  for _, entry in ipairs(entries) do
    local count = 1
    for _, size in ipairs(entry.shape) do
      count = count * size
    end
    elements, bytes = elements + count, bytes + entry.bytes
    width = math.min(math.max(width, #entry.name), WIDEST_COLUMN)
  end
  local totals = "%d, with %s elements in %s"
  print_fact("tensors", totals:format(#entries, units.count(elements), units.bytes(bytes)))

  table.sort(entries, function(a, b)
    return a.name < b.name
  end)
  for _, entry in ipairs(entries) do
    local name = shown(entry.name) .. (" "):rep(width - #entry.name)
    print(("  %s  %s[%s]"):format(name, entry.dtype, table.concat(entry.shape, ", ")))
  end
end

---@generic T
---@param result T?
---@param damage? string
---@return T
local function unless_damaged(result, damage)
  if damage then
    failure.fail(shown(damage))
  end
  return result
end

---@param path string
local function inspect_file(path)
  local checkpoint = require("etude.checkpoints.file")
  local file <close> = unless_damaged(require("etude.native").open_safetensors(path))
  local metadata, entries = file:metadata(), file:entries()

  if checkpoint.is_checkpoint(metadata) then
    local found = unless_damaged(checkpoint.read(path, checkpoint.no_tensors))
    print_checkpoint(found.root, found.summary, metadata["etude.version"])
    print_fact("verified", "checksum, state and layout")
    entries = assert(found.entries)
  else
    local sealed = unless_damaged(file:verify())
    print_fact("kind", "safetensors")
    for _, key in ipairs(keys_of(metadata)) do
      print_fact("metadata " .. key, metadata[key])
    end
    print_fact("verified", sealed and "checksum and layout" or "layout; the file has no checksum")
  end
  print_tensors(entries)
end

---The field `name` of each step that has one.
---@param steps any
---@return string
local function names_of(steps)
  local names = {}
  for _, step in ipairs(type(steps) == "table" and steps or {}) do
    names[#names + 1] = type(step) == "table" and step.name and tostring(step.name) or nil
  end
  return table.concat(names, ", ")
end

---@param manifest etude.Manifest
local function print_manifest(manifest)
  print_fact("kind", "model folder")
  print_fact("family", manifest.family or "none, so it loads as its program")
  if manifest.surgery and manifest.surgery[1] then
    print_fact("surgery", names_of(manifest.surgery))
  end
  if manifest.classes then
    print_fact(
      "classes",
      ("%d: %s"):format(#manifest.classes, table.concat(manifest.classes, ", "))
    )
  end
  local preprocessing = manifest.preprocessing or { kind = "none" }
  local steps = names_of(preprocessing.transforms or preprocessing.columns)
  print_fact("preprocessing", tostring(preprocessing.kind) .. (steps ~= "" and ": " .. steps or ""))
end

---@param path string
local function inspect_model_folder(path)
  local is_whole, contents = pcall(require("etude.serving.folder").read, path)
  if not is_whole then
    failure.fail(shown(contents))
  end
  local file <close> =
    unless_damaged(require("etude.native").open_safetensors(path .. "/model.safetensors"))
  local program, tokenizer = contents.program, contents.tokenizer

  print_manifest(contents.manifest)
  if tokenizer then
    print_fact("tokenizer", units.count(tokenizer.vocab_size) .. " tokens")
  end
  print_fact("inputs", table.concat(program.inputs, ", "))
  print_fact("outputs", table.concat(program.outputs, ", "))
  local verified = unless_damaged(file:verify()) and "checksum, program" or "program"
  print_fact("verified", verified .. (tokenizer and ", weights and tokenizer" or " and weights"))
  print_tensors(file:entries())
end

---@param options { file: string, quick?: boolean }
---@param host etude.cli.Host
function inspect.execute(options, host)
  engine.start({})
  local address = require("etude.store.address")
  local source = address.as_path(options.file)
  local is_remote = address.is_remote(source)
  if is_remote and address.shown(source):find("%.safetensors$") then
    require("etude.checkpoints.remote").with_file(source, inspect_file)
  elseif not is_remote and require("etude.serving.folder").is_ours(source) then
    inspect_model_folder(source)
  elseif is_remote or source ~= "" and require("etude.native").real_path(source .. "/.") then
    local defaults = require("etude.trainer.defaults")
    defaults.progress_bar, defaults.terminal_columns = true, host.terminal_columns
    require("etude.cli.inspect_dataset")(source, options.quick)
  else
    inspect_file(source)
  end
end

return inspect
