---The module `etude.hub`: the files of a model, from a folder or from the Hugging Face hub.
local Cache = require("etude.hub.cache")
local disk = require("etude.disk")
local errors = require("etude.errors")
local option = require("etude.option")
local server = require("etude.hub.server")
local settings = require("etude.hub.settings")

local hub = {}

local ABSENT = { problem = "the model has no such file", is_absent = true }
local NO_FOLDER = "there is no such folder, and " -- a mistyped one looks like a model's name
local TEXT = option.string({ required = true })

---A relative path that stays inside the folder that it is joined to.
---@param value any
---@return string?
local function inner_path(value)
  if type(value) ~= "string" or value:find("[%c\\]") then
    return nil
  end
  for part in (value .. "/"):gmatch("(.-)/") do
    if part == "" or part == "." or part == ".." then
      return nil
    end
  end
  return value
end

local NAME = option.custom("a path inside the model's folder", inner_path, { required = true })
local OPTIONS = {
  optional = option.boolean({ default = false, doc = "Give nil if there is no such file." }),
  revision = option.custom("a branch, a tag or a commit", inner_path, { doc = "By default main." }),
}

---@param source string
---@return boolean
function hub.is_folder(source)
  return disk.is_folder(source)
end

---@param source string
---@return boolean
local function is_model_name(source)
  local name = source:gsub("^[A-Za-z0-9_][A-Za-z0-9_.-]*/", "")
  local is_plain = name:find("^[A-Za-z0-9_][A-Za-z0-9_.-]*$") and #source <= 200
  return is_plain and not source:find("%-%-") and not source:find("%.%.") or false
end

---@param request etude.hub.Request
---@param patient boolean
---@return etude.hub.Finding
local function look_up(request, patient)
  if settings.is_set("HF_HUB_OFFLINE") or settings.is_set("TRANSFORMERS_OFFLINE") then
    return { trouble = "offline mode is on (HF_HUB_OFFLINE)" }
  end
  return server.look_up(request, patient)
end

---@class etude.hub.Place
---@field path? string Where the file is on this machine.
---@field fetch? fun(): string Or else, if the hub has it, how to get it.
---@field problem? string Or else, why there is none.
---@field is_absent? boolean Whether an optional file may then be done without.

---@param request etude.hub.Request
---@param cache etude.hub.Cache
---@param facts etude.hub.Facts
---@return string path
local function fetch(request, cache, facts)
  local path = cache:find(facts.commit, request.name)
  if not path or disk.size_of(path) ~= facts.bytes then
    path = cache:store(request.name, facts, function(partial)
      server.fetch(request, facts, partial)
    end)
  end
  cache:note_commit(request.revision, facts.commit)
  return path
end

---@param request etude.hub.Request
---@return etude.hub.Place
local function place_on_hub(request)
  local cache = Cache(request.model)
  local commit = cache:commit_of(request.revision)
  local cached = cache:find(commit, request.name)
  local known = cached and { path = cached } or cache:is_absent(commit, request.name) and ABSENT
  if known and commit == request.revision then -- a commit never changes
    return known
  end

  local found = look_up(request, not known)
  if found.facts then
    return {
      fetch = function()
        return fetch(request, cache, found.facts)
      end,
    }
  elseif found.absent_from then
    cache:note_absent(found.absent_from, request.name)
    return ABSENT
  elseif not (found.trouble or found.refusal) then
    local problem = NO_FOLDER .. "no such model with this file (status 404)"
    return { problem = problem, is_absent = true }
  elseif known or found.refusal then
    return known or { problem = NO_FOLDER .. "on the hub " .. found.refusal }
  end
  return {
    problem = ("%sit is not in %s; %s"):format(NO_FOLDER, cache.folder, found.trouble),
    is_absent = commit and hub.is_folder(cache:snapshot(commit)) or false,
  }
end

---@param source string
---@param name string
---@param revision? string
---@return etude.hub.Place
local function place_of(source, name, revision)
  option.check("hub", "the source", TEXT, source)
  option.check("hub", "the file's name", NAME, name)
  if hub.is_folder(source) then
    if revision then
      errors.fail("'%s' is a folder, so it has no revision '%s'", source, revision)
    end
    local path = source:gsub("/+$", "") .. "/" .. name
    return disk.size_of(path) and { path = path }
      or { problem = "the folder has no such file that can be read", is_absent = true }
  elseif disk.size_of(source) then
    errors.fail("'%s' is a file, but a model is a folder, or a name such as 'owner/model'", source)
  elseif not is_model_name(source) then
    errors.fail("'%s' is neither a folder nor a model's name, such as 'owner/model'", source)
  end
  return place_on_hub({ model = source, name = name, revision = revision or "main" })
end

---The local path of one file of a model, which is downloaded if the cache lacks it.
---@param source string A folder, or a name such as "openai-community/gpt2".
---@param name string
---@param options? { optional?: boolean, revision?: string }
---@return string? path Nil only for an optional file.
function hub.file(source, name, options)
  options = option.resolve("hub.file", OPTIONS, options)
  local place = place_of(source, name, options.revision)
  if place.problem and not (options.optional and place.is_absent) then
    errors.fail("cannot fetch %s of '%s': %s", name, source, place.problem)
  end
  return place.fetch and place.fetch() or place.path
end

---Whether a model is known to have a file. Nothing is downloaded.
---@param source string
---@param name string
---@param options? { revision?: string }
---@return boolean
function hub.has(source, name, options)
  options = option.resolve("hub.has", { revision = OPTIONS.revision }, options)
  return place_of(source, name, options.revision).problem == nil
end

---The model that a source's files describe: see etude.models.from_pretrained.
---@param source string
---@param options? table
---@return etude.Model
function hub.model(source, options)
  return require("etude.pretrained").load(source, options)
end

return hub
