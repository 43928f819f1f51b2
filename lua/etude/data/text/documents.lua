---Streams the documents of text files and JSON Lines into a token writer, or anything like one.
local JsonLines = require("etude.data.text.json_lines")
local csv = require("etude.data.csv")
local errors = require("etude.errors")
local files = require("etude.data.text.files")
local native = require("etude.native")
local option = require("etude.option")

local documents = {}

---@type etude.Schema
documents.OPTIONS = {
  encoding = csv.ENCODING,
  format = option.choice({ choices = { "text", "jsonl" }, doc = "By default the file's ending." }),
  documents = option.choice({
    choices = { "file", "paragraph", "line" },
    default = "file",
    doc = "What a document is in a text file.",
  }),
  text = option.string({ doc = "The field of JSON Lines that holds a document; 'text'." }),
  prompt = option.string({ doc = "The field that is read but not predicted." }),
  response = option.string({ doc = "The field that follows the prompt." }),
}

---@class etude.DocumentSink
---@field append fun(self: any, text: string)
---@field end_prompt fun(self: any)
---@field end_document fun(self: any)
---@field is_full? boolean Set it to end the reading early.

---@param path string
---@param options table
---@param sink etude.DocumentSink
local function read_json(path, options, sink)
  local lines <close> = JsonLines(path, options.encoding)
  for record in lines.next, lines do
    if options.prompt then
      sink:append(lines:field(record, options.prompt))
      sink:end_prompt()
    end
    sink:append(lines:field(record, options.response or options.text or "text"))
    sink:end_document()
    if sink.is_full then
      return
    end
  end
end

---@param path string
---@param options table
---@param sink etude.DocumentSink
local function read_text(path, options, sink)
  local file <close> = native.open_text_file(path, options.encoding)
  local is_whole, separator = options.documents == "file", ""
  for piece in is_whole and file.chunk or file.line, file do
    local is_blank = not is_whole and not piece:find("%S")
    if not is_blank then
      sink:append(separator .. piece)
      separator = is_whole and "" or "\n"
    end
    if is_blank or options.documents == "line" then
      sink:end_document()
      separator = ""
    end
    if sink.is_full then
      break
    end
  end
  sink:end_document()
end

---Checks the options against the files, and gives all that decides how those are read.
---@param owner string
---@param paths string[]
---@param options table
---@return table reading
function documents.settle(owner, paths, options)
  if (options.prompt == nil) ~= (options.response == nil) or options.prompt and options.text then
    errors.fail("%s takes either text, or prompt together with response", owner)
  end
  local reading = { is_json = {} }
  for name in pairs(documents.OPTIONS) do
    reading[name] = options[name]
  end
  for index, path in ipairs(paths) do
    local is_json = options.format == "jsonl" or not options.format and files.is_json(path)
    if options.prompt and not is_json then
      errors.fail(
        "%s: prompts need JSON Lines; if %s holds that, set format = 'jsonl'",
        owner,
        path
      )
    end
    reading.is_json[index] = is_json
  end
  if options.text and not options.format and #paths == 1 and not reading.is_json[1] then
    local problem = "%s: text names a field of JSON Lines; if %s holds that, set format = 'jsonl'"
    errors.fail(problem, owner, paths[1])
  end
  return reading
end

---@param paths string[]
---@param reading table From `settle`.
---@param sink any An etude.DocumentSink.
function documents.read(paths, reading, sink)
  for index, path in ipairs(paths) do
    local read = reading.is_json[index] and read_json or read_text
    if not sink.is_full then
      read(path, reading, sink)
    end
  end
end

return documents
