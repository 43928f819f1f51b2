---Reads a file that has a JSON object on each line.
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

---Hold it in a `<close>` variable.
---@class etude.JsonLines
---@field path string
---@field line integer That of the last record.
---@field private _file etude.TextFile
---@overload fun(path: string, encoding?: string): etude.JsonLines
local JsonLines = class.new("JsonLines")

---@param path string
---@param encoding? string
function JsonLines:init(path, encoding)
  self.path, self.line, self._file = path, 0, native.open_text_file(path, encoding)
end

function JsonLines:__close()
  local _ <close> = self._file
end

---@return table? record
function JsonLines:next()
  for text, line in self._file.line, self._file do
    self.line = line
    if text:find("%S") then
      local record, problem = native.decode_json(text)
      if problem or not text:find("^%s*{") then
        errors.fail(
          "%s: line %d is no JSON object%s; JSON Lines has a whole one on each line",
          self.path,
          line,
          problem and (" (%s)"):format(problem) or ""
        )
      end
      return record
    end
  end
  return nil
end

---A field of the last record as text, which is empty for null.
---@param record table
---@param name string
---@return string
function JsonLines:field(record, name)
  local value = record[name]
  if value == nil then
    local known = table.concat(tables.sorted_keys(record), "', '")
    errors.fail("%s: line %d has no field '%s'; it has '%s'", self.path, self.line, name, known)
  elseif type(value) == "table" then
    errors.fail("%s: line %d has a list or an object in '%s', not text", self.path, self.line, name)
  elseif math.type(value) == "float" then
    return native.log_number(value)
  end
  return type(value) == "userdata" and "" or tostring(value)
end

return JsonLines
