---What several folders ask of files.
local errors = require("etude.errors")

local disk = {}

local NO_SUCH_FILE, NOT_A_FOLDER, IS_A_FOLDER = 2, 20, 21

---An empty name counts as none, since it would put files at the root of the disk.
---@param folder? string
---@return string?
function disk.unless_empty(folder)
  return folder ~= "" and folder or nil
end

---@param path string
---@return boolean
function disk.is_folder(path)
  local folder <close> = path ~= "" and io.open(path .. "/.")
  return folder and true or false
end

---A file that may not be read counts, so that the reader can say what is wrong with it.
---@param path string
---@return boolean
function disk.is_file(path)
  local file <close>, _, refusal = io.open(path, "rb")
  if not file then
    return refusal ~= NO_SUCH_FILE and refusal ~= NOT_A_FOLDER
  end
  return select(3, file:read(0)) ~= IS_A_FOLDER
end

---@param path string
---@return integer? bytes Nil unless it is a file that can be read.
function disk.size_of(path)
  local file <close> = io.open(path, "rb")
  if file and not select(2, file:read(0)) then
    return (file:seek("end"))
  end
end

---A whole file of UTF-8, without its byte order mark.
---@param path string
---@param most_bytes integer
---@return string
function disk.read_text(path, most_bytes)
  local file <close>, problem = io.open(path, "rb")
  if not file then
    errors.fail("cannot read %s", problem)
  end
  ---@cast file -nil
  local bytes = file:seek("end") or 0
  if bytes > most_bytes then
    errors.fail("%s is larger than the limit of %d MiB", path, most_bytes >> 20)
  end
  file:seek("set")
  local text = file:read(bytes) or ""
  if text:find("^\xFF\xFE") or text:find("^\xFE\xFF") then
    errors.fail("%s is in UTF-16; save it as UTF-8", path)
  end
  return (text:gsub("^\u{FEFF}", ""))
end

return disk
