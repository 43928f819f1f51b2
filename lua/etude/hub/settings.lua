---The environment variables of huggingface_hub, read as it reads them.
local errors = require("etude.errors")
local variable = require("etude.variable")

local settings = {}

local TRUE_WORDS = { ["1"] = true, ON = true, YES = true, TRUE = true }
local LONGEST_WAIT_SECONDS = 600

---@param name string
---@return string?
local function path_variable(name)
  local path, home = variable(name), variable("HOME")
  if path and home and (path .. "/"):sub(1, 2) == "~/" then
    return home .. path:sub(2)
  end
  return path
end

---@param name string
---@return boolean
function settings.is_set(name)
  return TRUE_WORDS[(variable(name) or ""):upper()] or false
end

---@return string?
local function hub_home()
  local caches = path_variable("XDG_CACHE_HOME")
    or variable("HOME") and variable("HOME") .. "/.cache"
  return path_variable("HF_HOME") or caches and caches .. "/huggingface"
end

---@return string
function settings.cache()
  local folder = path_variable("HF_HUB_CACHE") or path_variable("HUGGINGFACE_HUB_CACHE")
  if not folder and not hub_home() then
    errors.fail("HOME is not set; say where downloads go with HF_HOME")
  end
  return folder or hub_home() .. "/hub"
end

---@return string
function settings.endpoint()
  local endpoint = (variable("HF_ENDPOINT") or "https://huggingface.co"):gsub("/+$", "")
  if not endpoint:find("^https?://[^%s%c]+$") then
    errors.fail("HF_ENDPOINT must be an address that starts with https:// or http://")
  end
  return endpoint
end

---@return string?
local function stored_token()
  local path = path_variable("HF_TOKEN_PATH") or hub_home() and hub_home() .. "/token"
  local file <close> = path and io.open(path, "rb")
  return file and file:read("a") or nil
end

---@return string?
function settings.token()
  if settings.is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN") then
    return nil
  end
  local given = variable("HF_TOKEN") or variable("HUGGING_FACE_HUB_TOKEN") or stored_token() or ""
  local token = given:match("^%s*([!-~]*)%s*$")
  if not token then
    errors.fail("the Hugging Face token has spaces or unprintable characters; check HF_TOKEN")
  end
  return token ~= "" and token or nil
end

---@param name string
---@param default number
---@return number
function settings.seconds(name, default)
  local seconds = tonumber(variable(name) or default)
  if not seconds or seconds <= 0 then
    errors.fail("%s must be a number of seconds above 0, but is '%s'", name, variable(name))
  end
  return math.min(seconds --[[@as number]], LONGEST_WAIT_SECONDS)
end

return settings
