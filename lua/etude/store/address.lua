---The addresses of stores: paths, and URLs of files, web servers and buckets.
local errors = require("etude.errors")
local native = require("etude.native")

local address = {}

local SCHEME = "^(%a[%w+.-]*)://"

---@param text string
---@return string
function address.unescaped(text)
  return (
    text:gsub("%%(%x%x)", function(digits)
      return string.char(tonumber(digits, 16))
    end)
  )
end

---@param character string
---@return string
local function percent_encoded(character)
  return ("%%%02X"):format(character:byte())
end

---Leaves what has been escaped already.
---@param text string
---@return string
function address.escaped(text)
  return (text:gsub("[^!-~]", percent_encoded))
end

---For one segment of a path, or one value of a query.
---@param text string
---@return string
function address.escaped_part(text)
  return (text:gsub("[^A-Za-z0-9._~-]", percent_encoded))
end

---@param given string
---@return string? scheme In lower case; nil for a path.
function address.scheme_of(given)
  local scheme = given:match(SCHEME)
  return scheme and scheme:lower()
end

---@param given string
---@return boolean
function address.is_remote(given)
  return (address.scheme_of(given) or "file") ~= "file"
end

---@param given string
---@return string path That of a file URL. Any other address stays as it is.
function address.as_path(given)
  if address.scheme_of(given) ~= "file" then
    return given
  end
  local path = given:match("^%a+://localhost(/.*)$") or given:match("^%a+://(/.*)$")
  return address.unescaped(path or errors.fail("write a file URL as file:///path, not '%s'", given))
end

---A login or a query may be a secret, so messages have neither. A password may hold any mark.
---@param given string
---@return string
function address.shown(given)
  if not address.is_remote(given) then
    return given
  end
  local has_login = given:find("^[^/]*//[^/]*@") or given:find("^[^/]*//[^/:]*:[^/]*[^/%d].*@")
  local rest = has_login and given:gsub("//[^@]*@", "//", 1):gsub("//[^/?]*@", "//", 1) or given
  return address.scheme_of(given) == "s3" and rest or rest:match("^[^?#]*")
end

---Parts the address of an object into that of its folder, with any query, and its name.
---@param given string
---@return string folder
---@return string name
function address.split(given)
  local is_web = (address.scheme_of(given) or ""):find("^https?$")
  local front, query = given, ""
  if is_web then
    front, query = given:match("^([^?#]*)(.*)$")
  end
  local folder, name = front:match("^(.-://[^/]+.*)/([^/]+)$")
  if not folder then
    errors.fail("%s names no file", address.shown(given))
  end
  return folder .. query, is_web and address.unescaped(name) or name
end

---@param path string It need not exist.
---@return string
local function resolved(path)
  local real = native.real_path(path)
  if real then
    return real
  end
  local parent, name = path:match("^(.*/)([^/]+)/*$")
  local above = native.real_path(parent or ".") or parent and resolved(parent) or "."
  if name == ".." then
    return above:match("^(.+)/[^/]*$") or "/"
  end
  return above .. "/" .. (name or path)
end

---@param path string
---@param folder string
---@return boolean is_within Or the same, whatever links lead there.
function address.is_within(path, folder)
  local start = resolved(folder):gsub("/$", "") .. "/"
  return (resolved(path) .. "/"):sub(1, #start) == start
end

return address
