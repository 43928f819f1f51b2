---The module `etude.hub`: the files of a model, from a folder or from the Hugging Face hub.
local Cache = require("etude.hub.cache")
local errors = require("etude.errors")
local option = require("etude.option")
local server = require("etude.hub.server")
local settings = require("etude.hub.settings")

local hub = {}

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
  revision = option.custom("a branch, a tag or a commit", inner_path),
}

---@param source string
---@return boolean
function hub.is_folder(source)
  local folder <close> = source ~= "" and io.open(source .. "/.")
  return folder and true or false
end

---@param source string
---@return boolean
local function is_model_name(source)
  local name = source:gsub("^[A-Za-z0-9_][A-Za-z0-9_.-]*/", "")
  local is_plain = name:find("^[A-Za-z0-9_][A-Za-z0-9_.-]*$") and #source <= 200
  return is_plain and not source:find("%-%-") and not source:find("%.%.") or false
end

---@param request etude.hub.Request
---@param cache etude.hub.Cache
---@param commit? string The last that was seen.
---@return etude.hub.Finding
local function look_up(request, cache, commit)
  if settings.is_set("HF_HUB_OFFLINE") or settings.is_set("TRANSFORMERS_OFFLINE") then
    return { trouble = "offline mode is on (HF_HUB_OFFLINE)" }
  end
  local is_known = cache:find(commit, request.name) or cache:is_absent(commit, request.name)
  return server.look_up(request, not is_known)
end

---@param request etude.hub.Request
---@return string? path
---@return string? problem Completes "cannot fetch it: ...".
---@return boolean? is_absent Whether an optional file may be done without.
local function from_hub(request)
  local cache, name, revision = Cache(request.model), request.name, request.revision
  local commit = cache:commit_of(revision)
  local cached, is_absent = cache:find(commit, name), cache:is_absent(commit, name)
  local no_such_file = "the model has no such file"
  if commit == revision and (cached or is_absent) then -- a commit never changes
    return cached, no_such_file, true
  end

  local found = look_up(request, cache, commit)
  local facts = found.facts
  if facts then
    local path = cache:find(facts.commit, name)
    if not path or Cache.size_of(path) ~= facts.bytes then
      path = cache:store(name, facts, function(partial)
        server.fetch(request, facts, partial)
      end)
    end
    cache:note_commit(revision, facts.commit)
    return path
  elseif found.absent_from then
    cache:note_absent(found.absent_from, name)
    return nil, no_such_file, true
  elseif not (found.trouble or found.refusal) then
    return nil, "there is no such folder, and no model with such a file (status 404)", true
  elseif cached or is_absent then
    return cached, no_such_file, true
  elseif found.refusal then
    return nil, found.refusal
  end
  local has_snapshot = commit and hub.is_folder(cache:snapshot(commit))
  return nil, ("%s, and it is not in %s"):format(found.trouble, cache.folder), has_snapshot or false
end

---The local path of one file of a model, which is downloaded if the cache lacks it.
---@param source string A folder, or a name such as "openai-community/gpt2".
---@param name string
---@param options? { optional?: boolean, revision?: string }
---@return string? path Nil only for an optional file.
function hub.file(source, name, options)
  option.check("hub.file", "the source", TEXT, source)
  option.check("hub.file", "the file's name", NAME, name)
  options = option.resolve("hub.file", OPTIONS, options)

  if hub.is_folder(source) then
    local path = source:gsub("/+$", "") .. "/" .. name
    if options.revision then
      errors.fail("'%s' is a folder, so it has no revision '%s'", source, options.revision)
    elseif not Cache.size_of(path) and not options.optional then
      errors.fail("the folder '%s' has no file %s that can be read", source, name)
    end
    return Cache.size_of(path) and path or nil
  elseif not is_model_name(source) then
    errors.fail("'%s' is neither a folder nor a model's name, such as 'owner/model'", source)
  end

  local revision = options.revision or "main"
  local path, problem, is_absent = from_hub({ model = source, name = name, revision = revision })
  if not path and not (options.optional and is_absent) then
    errors.fail("cannot fetch %s of '%s': %s", name, source, problem)
  end
  return path
end

return hub
