local etude = require("etude")
local inputs = require("limits.support.inputs")
local scripted = require("lua.hub.support.scripted")

local LISTING = "<Contents><Key>a</Key><Size>1</Size></Contents><IsTruncated>false</IsTruncated>"

-- Nothing of the user's own is read, or sent.
local AWS = {
  AWS_CONFIG_FILE = "config",
  AWS_SHARED_CREDENTIALS_FILE = "none",
  AWS_ACCESS_KEY_ID = "the-id",
  AWS_SECRET_ACCESS_KEY = "the-secret",
  AWS_SESSION_TOKEN = false,
  AWS_SECURITY_TOKEN = false,
  AWS_PROFILE = false,
  AWS_DEFAULT_PROFILE = false,
}

local HUB = {
  HF_ENDPOINT = "SERVER",
  HF_HUB_CACHE = "cache",
  HF_HUB_OFFLINE = false,
  TRANSFORMERS_OFFLINE = false,
  HF_HUB_DISABLE_IMPLICIT_TOKEN = "1",
}

local function list_bucket()
  local store = etude.Store("s3://bucket", { endpoint = os.getenv("SERVER"), retries = 0 })
  assert(store:list().a == 1)
end

local function read_settings()
  assert(etude.Store("s3://bucket", { endpoint = "http://127.0.0.1" }))
end

local function redirects(count)
  return inputs.list(count, scripted.answer(302, { Location = "/elsewhere" }))
end

return {
  heading = "Stores and the hub",
  {
    what = "Name of an object",
    limit = 1024,
    says = "a name is past the limit of 1024 bytes",
    try = function(bytes)
      local folders = (("a"):rep(99) .. "/"):rep(10)
      etude.Store("store"):write(folders .. ("b"):rep(bytes - #folders), "contents")
    end,
  },
  {
    what = "Depth of the folders in a listing",
    limit = 64,
    says = "nested more than 64 deep",
    files = function(depth, folder)
      folder:write("store/" .. ("a/"):rep(depth) .. "b", "contents")
    end,
    try = function()
      assert(next(etude.Store("store"):list(100)))
    end,
  },
  {
    what = "A bucket's answer, other than an object",
    limit = 16 << 20,
    says = "the server's answer is past the limit of 16 MiB",
    at_limit = "long",
    needs = "curl",
    env = AWS,
    answers = function(bytes)
      return { scripted.answer(200, {}, inputs.padded(LISTING, bytes)) }
    end,
    try = list_bucket,
  },
  {
    what = "Redirects by a store's server",
    limit = 5,
    says = "the server redirects more than 5 times",
    needs = "curl",
    answers = function(count)
      local answers = redirects(count)
      table.insert(answers, scripted.answer(200, {}, "contents"))
      return answers
    end,
    try = function()
      assert(etude.Store(os.getenv("SERVER")):read("a") == "contents")
    end,
  },
  {
    what = "Redirects by the hub",
    limit = 10,
    says = "the server redirects more than 10 times",
    at_limit = false,
    needs = "curl",
    env = HUB,
    answers = redirects,
    try = function()
      etude.hub.file("owner/model", "config.json")
    end,
  },
  {
    what = "AWS's file of settings or of credentials",
    limit = 16 << 20,
    says = "config is larger than the limit of 16 MiB",
    at_limit = "long",
    needs = "curl",
    env = AWS,
    files = function(bytes, folder)
      inputs.sparse(folder, "config", "[default]\n#", bytes)
    end,
    try = read_settings,
  },
  {
    what = "long runs of spaces in AWS's files take no time",
    needs = "curl",
    env = AWS,
    files = function(_, folder)
      local spaces = (" "):rep(200000)
      folder:write("config", ("[%s\nkey = a%sb\n"):format(spaces, spaces))
    end,
    try = read_settings,
  },
  {
    what = "a listing is searched once, however many entries it opens",
    needs = "curl",
    env = AWS,
    answers = function()
      return { scripted.answer(200, {}, ("<Contents>"):rep(500000) .. LISTING) }
    end,
    try = list_bucket,
  },
}
