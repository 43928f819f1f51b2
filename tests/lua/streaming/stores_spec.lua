-- Every bucket here is on a server of the test's own.
local aws = require("etude.store.aws")
local command = require("support.command")
local etude = require("etude")
local sets = require("lua.streaming.support.sets")
local tables = require("etude.tables")

local refuses = sets.refuses

local server
before_each(function()
  server = sets.serve()
end)
after_each(function()
  server:__close()
end)

local function run(source, env)
  local status, stdout, stderr =
    command.run_source(source, { env = tables.merge(server.env, env or {}) })
  return stdout .. stderr, status
end

local function exercise(address)
  local script = require("support.suite").root .. "/tests/lua/streaming/support/exercise_store.lua"
  local status, _, stderr = command.run(
    { "run", script, address },
    { env = server.env, cwd = server.folder.path }
  )
  assert.are.equal(0, status, stderr)
end

describe("a store", function()
  it("in a folder reads, writes, lists and removes", function()
    exercise(server.files .. "/new")
  end)

  sets.it_with_network("in a bucket does too, by pages and in parts", function()
    exercise("s3://bucket/a prefix")
    local requests = table.concat(server.news(), "\n")
    assert.matches("?continuation-token=a%20prefix%2F", requests, 1, true)
    assert.matches("PUT /bucket/a%20prefix/large?partNumber=2&uploadId=an%20id", requests, 1, true)
  end)

  sets.it_with_network("sends a part again, and takes back an upload that fails", function()
    local source = 'require("etude").Store("s3://bucket", { retries = 1, pause = 0 })'
      .. ':write("large", ("x"):rep(9 << 20))'
    server.fault("large", "PUT 503")
    assert.are.equal(0, select(2, run(source)))
    assert.are.equal(9 << 20, #server.folder:read("files/bucket/large"))
    assert(os.remove(server.files .. "/bucket/large"))
    server.fault("large", "PUT 403")
    assert.matches("s3://bucket/large: the server answers with status 403", (run(source)), 1, true)
    local requests = server.news()
    assert.are.equal("DELETE /bucket/large?uploadId=an%20id", requests[#requests])
    assert.are.same({}, sets.files(server.files))
  end)

  sets.it_with_network("on a web server can only be read", function()
    server.folder:write("files/a b/c", "text")
    local store = etude.Store(server.url .. "/a b/")
    assert.are.same(
      { "text", "ex" },
      { store:read("c"), store:read("c", { first = 1, bytes = 2 }) }
    )
    refuses(function()
      store:write("c", "")
    end, "a web server can only be read")
  end)
end)

describe("an address", function()
  it("is shown without its login and its query", function()
    local shown = require("etude.store.address").shown
    assert.are.equal("https://host:1/a", shown("https://me:p@s@host:1/a?to=b@c&key=d"))
    assert.are.equal("s3://bucket/a?b", shown("s3://id:se/cret@bucket/a?b"))
    assert.are.equal("http://host:1/a@b", shown("http://host:1/a@b"))
  end)
end)

describe("a bucket's", function()
  local READ = 'print(require("etude").Store("s3://bucket", %s):read("a"))'
  local NO_VARIABLES = {
    AWS_ACCESS_KEY_ID = false,
    AWS_SECRET_ACCESS_KEY = false,
    AWS_REGION = false,
    AWS_DEFAULT_REGION = false,
  }

  local function signer(options, env)
    local output = run(READ:format(options), env)
    local _, requests = server.news()
    return requests[1] and requests[1].authorization or output
  end

  it("address follows from its name and region, unless there is an endpoint", function()
    assert.are.equal("https://b.s3.eu-west-1.amazonaws.com", aws.bucket_url("b", nil, "eu-west-1"))
    assert.are.equal(
      "https://s3.us-east-1.amazonaws.com/a.b",
      aws.bucket_url("a.b", nil, "us-east-1")
    )
    assert.are.equal("http://localhost:9000/b", aws.bucket_url("b", "http://localhost:9000/", "x"))
    assert.is_nil(refuses(function()
      aws.bucket_url("b", "http://me:hidden@localhost", "x")
    end, "without a login"):find("hidden"))
  end)

  sets.it_with_network("credentials come from the variables, or else from a profile", function()
    local files = {
      AWS_SHARED_CREDENTIALS_FILE = server.folder:write(
        "keys",
        "\xEF\xBB\xBF[default]\r\naws_access_key_id = usual \r\naws_secret_access_key=s\r\n"
          .. "# a note\n[other]\naws_access_key_id=other\naws_secret_access_key = s\n"
      ),
      AWS_CONFIG_FILE = server.folder:write(
        "config",
        "[profile other]\nregion = eu-north-1\n[profile sso]\nsso_session = x\n"
      ),
    }
    local without = tables.merge(files, NO_VARIABLES)
    assert.matches("Credential=the%-id/.*x%-amz%-security%-token", signer("{}", files))
    assert.matches("Credential=usual/%d+/us%-east%-1/s3/", signer("{}", without))
    assert.matches(
      "Credential=other/%d+/eu%-north%-1/",
      signer("{}", tables.merge(without, { AWS_PROFILE = "other" }))
    )
    assert.matches("Credential=other/", signer("{ profile = 'other' }", files))
    assert.matches("there is no AWS profile 'third'", signer("{ profile = 'third' }", files))
    assert.matches("uses sso_session, which Etude does not", signer("{ profile = 'sso' }", files))
    assert.matches("need both", signer("{}", { AWS_SECRET_ACCESS_KEY = false }))
    assert.are.equal(" ", signer("{}", NO_VARIABLES))
  end)

  sets.it_with_network("endpoint may come from a profile", function()
    -- The settings are only printed, so that a fault here sends nothing anywhere.
    local source = 'print(require("etude.store.aws").settings("s3://b/c", {}).url)'
    local config = "[default]\nservices = own\nendpoint_url = http://localhost:1\n"
      .. "[services own]\ns3 =\n  endpoint_url = http://localhost:2\n"
    local env = { AWS_ENDPOINT_URL_S3 = false, AWS_ENDPOINT_URL = false, S3_ENDPOINT_URL = false }
    env.AWS_CONFIG_FILE = server.folder:write("config", config)
    assert.are.equal("http://localhost:2/b\n", (run(source, env)))
  end)

  sets.it_with_network("refusal is told by its code, and never in the server's words", function()
    server.fault("a", "403*")
    local output = run(READ:format("{}"))
    assert.matches(
      "s3://bucket/a: the server answers with status 403, Refused; check the credentials",
      output,
      1,
      true
    )
    assert.is_nil(output:find("the%-id"))
    assert.matches("no credentials were found", (run(READ:format("{}"), NO_VARIABLES)))
  end)
end)
