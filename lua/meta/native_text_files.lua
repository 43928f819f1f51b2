---@meta
---The bindings in lua/bindings/text_files.c.

---@class etude.native
local native = {}

---UTF-8 with LF line ends. Hold it in a `<close>` variable.
---@class etude.TextFile
local TextFile = {}

---@return string? chunk Whole characters; nothing at the end.
---@return integer line On which it starts.
function TextFile:chunk() end

---@return string? line Without its end; nothing at the end of the file.
---@return integer number
function TextFile:line() end

---What is left out is guessed. `etude.data.csv` has the schema that checks users' values.
---@class etude.RecordsOptions
---@field encoding? string
---@field delimiter? string
---@field quotes? boolean
---@field header? boolean
---@field first_line? integer
---@field known_column? string The first row that holds this name is the header.

---The rows of a CSV or TSV file. Hold it in a `<close>` variable.
---@class etude.Records
local Records = {}

---@return string[] names "1", "2" and so on where the file has none.
function Records:names() end

---@param name string
---@return integer column From 1.
function Records:find(name) end

---@return etude.RecordsOptions guessed
function Records:dialect() end

---@return string[]? cells
---@return integer line
function Records:next() end

---@param path string
---@param encoding? string
---@return etude.TextFile
function native.open_text_file(path, encoding) end

---@param path string
---@param options? etude.RecordsOptions
---@return etude.Records
function native.open_records(path, options) end

---Reads a number as people write it, without the locale.
---@param text string
---@param decimal? string "." unless given.
---@return number?
function native.read_number(text, decimal) end

---The same for texts that differ in ASCII case, full-width letters, spaces or a last full stop.
---@param text string
---@return string
function native.spelling_key(text) end

---Unicode's NFC. A build without utf8proc gives the text as it is.
---@param text string
---@return string
function native.compose_accents(text) end
