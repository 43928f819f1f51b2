---etude.Store: the objects below a folder, a web address or a prefix in a bucket.
local address = require("etude.store.address")
local aws = require("etude.store.aws")
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")
local variable = require("etude.variable")

local USUAL_RETRIES = 4
local RANGE = {
  first = option.integer({ min = 0, max = 1 << 56, doc = "The first byte, from 0." }),
  bytes = option.integer({ min = 1, max = 1 << 56, doc = "How many." }),
}
local DEPTH = option.integer({ min = 0, max = 1024 })
local DATA = option.string({ required = true })
local NAME = option.custom("a name or a path", function(value)
  return type(value) == "string" and value:find("^[^\0]+$") and value or nil
end, { required = true })

local SCHEMA = {
  retries = option.integer({
    min = 0,
    max = 1000,
    doc = "Tries after the first: 4, or for a bucket AWS_MAX_ATTEMPTS less one.",
  }),
  pause = option.number({ default = 0.5, min = 0, doc = "Seconds before the first retry." }),
  timeout = option.number({
    default = 60,
    above = 0,
    doc = "Seconds for an answer, and then for each MiB.",
  }),
  endpoint = option.string({ doc = "The URL of a server that speaks S3." }),
  region = option.string({ doc = "In place of AWS_REGION." }),
  profile = option.string({ doc = "Of ~/.aws/credentials and ~/.aws/config." }),
}

---The objects below a folder, a web address or a prefix in a bucket.
---@class etude.Store: etude.Object
---@field address string Without any secret.
---@field kind "folder"|"web"|"bucket" Told from the address.
---@field timeout number
---@field _native etude.NativeStore
---@field _place string Tells this store from any other, and holds no secret.
---@field private _open_below fun(name: string): etude.Store
---@overload fun(address: string, options?: table): etude.Store
local Store = class.new("Store")

Store.OPTIONS = SCHEMA

---@param url string
---@return etude.StoreSettings
local function web_settings(url)
  local scheme, authority, path, query = url:match("^(%a+)://([^/?#]*)([^?#]*)%??([^#]*)")
  local login, host = authority:match("^(.*)@(.*)$")
  host = host or authority
  if not (host:find("^[%w._-]+:?%d*$") or host:find("^%[[%x:.]+%]:?%d*$")) then
    errors.fail("'%s' is not like https://host/folder", address.shown(url))
  end
  local base = ("%s://%s%s"):format(scheme:lower(), host, (path:gsub("/+$", "")))
  return {
    address = base,
    url = address.escaped(base),
    login = login and address.unescaped(login),
    query = query ~= "" and address.escaped(query) or nil,
  }
end

---@param given string
---@param options table
---@return "folder"|"web"|"bucket" kind
---@return etude.StoreSettings
local function settings_of(given, options)
  local scheme = address.scheme_of(given)
  if scheme == "s3" then
    return "bucket", aws.settings(given, options)
  elseif scheme == "http" or scheme == "https" then
    return "web", web_settings(given)
  elseif address.is_remote(given) then
    errors.fail(
      "there is no store for %s:// addresses; use a folder, http://, https:// or s3://, "
        .. "which reaches any server that speaks S3 if AWS_ENDPOINT_URL names it",
      scheme
    )
  end
  local path = address.as_path(given)
  return "folder", { address = native.real_path(path) or path:gsub("(.)/+$", "%1") }
end

---@param given string
---@param given_options? table
function Store:init(given, given_options)
  option.check("Store", "its address", NAME, given)
  local options = option.resolve("Store", SCHEMA, given_options)
  local kind, settings = settings_of(given, options)
  local retries = options.retries or kind == "bucket" and aws.retries() or USUAL_RETRIES
  self.kind, self.address, self.timeout = kind, settings.address, options.timeout
  self._native = native.open_store(kind, settings, retries, options.pause, options.timeout)
  self._place = (settings.url or "") .. " " .. settings.address

  -- A function, so that printing the store's fields shows no login.
  function self._open_below(name)
    local front, query = given, ""
    if kind == "web" then
      front, query = given:match("^([^?#]*)(.*)$")
    end
    return Store(front:gsub("/+$", "") .. "/" .. name .. query, options)
  end
end

---@param value any
---@return boolean
function Store.is_store(value)
  return class.is_instance(value, Store)
end

---@param spec? etude.OptionSpec
---@return etude.Option
function Store.option(spec)
  return option.custom("a folder, a URL or an etude.Store", function(value)
    return Store.is_store(value) and value or NAME.accept(value)
  end, spec)
end

---@param given string|etude.Store
---@param options? table For an address.
---@return etude.Store
function Store.of(given, options)
  return type(given) == "string" and Store(given, options) or given --[[@as etude.Store]]
end

---The store of a folder within it.
---@param name string
---@return etude.Store
function Store:below(name)
  if ("/" .. option.check("below", "the name", NAME, name) .. "/"):find("/%.?%.?/") then
    errors.fail("'%s' is no folder below %s", name, self.address)
  end
  return self._open_below(name)
end

---Gives an object's contents, or a range of them.
---@param name string
---@param range? { first?: integer, bytes?: integer } `first` counts from 0.
---@return string? contents Nil if there is no such object.
---@return string? problem
function Store:read(name, range)
  range = option.resolve("read", RANGE, range)
  return self._native:read(option.check("read", "the name", NAME, name), range.first, range.bytes)
end

---Copies an object to a file.
---@param name string
---@param path string It appears whole, or stays as it was.
---@return true? done Nil if there is no such object.
---@return string? problem
function Store:download(name, path)
  option.check("download", "the name", NAME, name)
  return self._native:download(name, option.check("download", "the path", NAME, path))
end

---Downloads to a file that leaves nothing behind, even after a kill.
---@param name string
---@return etude.Receipt? file Close it when the path has been opened.
---@return string path_or_problem
function Store:_borrow(name)
  return self._native:borrow(name, variable("TMPDIR") or "/tmp")
end

---@param purpose string Completes "it cannot ...".
function Store:_refuse_web(purpose)
  if self.kind == "web" then
    local advice = "use a folder or an s3:// address"
    errors.fail("%s can only be read, so it cannot %s; %s", self.address, purpose, advice)
  end
end

---@param steps etude.ErrandStep[]
---@param earlier? etude.Errand[] It waits for their ends.
---@param timeout? number Seconds for all of it, besides the deadlines of its requests.
---@return etude.Errand
function Store:_start(steps, earlier, timeout)
  return native.start_errand(self._native, steps, earlier or {}, timeout or math.huge)
end

---@private
---@param owner string
---@param name string
---@param step table
function Store:_do(owner, name, step)
  option.check(owner, "the name", NAME, name)
  local failure = self:_start({ tables.merge(step, { name = name }) }):finish()
  if failure then
    errors.fail("%s", failure)
  end
end

---The object appears whole or not at all.
---@param name string
---@param data string
function Store:write(name, data)
  self:_do("write", name, { data = option.check("write", "the contents", DATA, data) })
end

---Writes an object from a file.
---@param name string
---@param path string
function Store:upload(name, path)
  self:_do("upload", name, { path = option.check("upload", "the path", NAME, path) })
end

---Removes an object, if it is there.
---@param name string
function Store:remove(name)
  self:_do("remove", name, {})
end

---The sizes of its objects.
---@param depth? integer The most slashes in a name; by default any number.
---@return table<string, integer> bytes By name.
function Store:list(depth)
  return self._native:list(option.check("list", "the depth", DEPTH, depth))
end

return Store
