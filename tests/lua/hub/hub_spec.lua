local command = require("support.command")
local hub = require("etude").hub
local native = require("etude.native")
local path = require("pl.path")
local scripted = require("lua.hub.support.scripted")
local settings = require("etude.hub.settings")
local suite = require("support.suite")
local tables = require("etude.tables")
local utils = require("pl.utils")

local answer = scripted.answer
local it_with_curl = suite.it_with_curl

-- The hashes are those of sha256sum and of git hash-object.
local TEXT = "hello world\n"
local SHA256 = "a948904f2f0f479b8f8197694b30184b0d2ed1c1cd2a1ec0fb85d299a192a447"
local GIT_HASH = "3b18e512dba79e4c8300dd08aeb37f8e728b8dad"
local COMMIT, OTHER_COMMIT = ("a"):rep(40), ("b"):rep(40)

local function facts(changes)
  local headers =
    { ETag = '"' .. SHA256 .. '"', ["X-Repo-Commit"] = COMMIT, ["Content-Length"] = #TEXT }
  return answer(200, tables.merge(headers, changes or {}))
end

local WHOLE = answer(200, {}, TEXT)
local CUT_SHORT = answer(200, { ["Content-Length"] = #TEXT }, TEXT:sub(1, 5))
local REST = answer(206, { ["Content-Range"] = "bytes 5-11/12" }, TEXT:sub(6))

describe("the hub", function()
  local client = require("etude.hub.server")
  local pauses, server, home, env, model = client.pauses, nil, nil, nil, nil

  local function fetch(options)
    return hub.file("me/tiny", "a.txt", options)
  end

  local function refuses(message, ...)
    server.queue(...)
    assert.error_matches(fetch, message)
  end

  local environment

  before_each(function()
    server, home = scripted.start(), command.temporary_folder()
    env, model =
      { HF_ENDPOINT = server.url, HF_HOME = home.path }, home.path .. "/hub/models--me--tiny"
    environment = stub(os, "getenv", function(name)
      return env[name]
    end)
    client.pauses = { 0, 0 }
  end)

  after_each(function()
    environment:revert()
    client.pauses = pauses
    local _ <close> = server
    home:remove()
  end)

  it("finds a folder's files without the network", function()
    local file = home:write("deep/a.txt", TEXT)
    assert.are.equal(file, hub.file(home.path .. "/", "deep/a.txt"))
    assert.is_nil(hub.file(home.path, "deep", { optional = true }))
    assert.error_matches(function()
      hub.file(home.path, "b.txt")
    end, "b.txt.*the folder has no such file")
    assert.is_nil(server.request(1))
  end)

  it("finds the cache where huggingface_hub does", function()
    env = { HOME = "/h" }
    for _, row in ipairs({
      { "HF_HOME", "", "/h/.cache/huggingface/hub" },
      { "XDG_CACHE_HOME", "/x", "/x/huggingface/hub" },
      { "HF_HOME", "~/hf", "/h/hf/hub" },
      { "HF_HUB_CACHE", "/c", "/c" },
    }) do
      env[row[1]] = row[2]
      assert.are.equal(row[3], settings.cache())
    end
  end)

  it_with_curl("stores a file in huggingface_hub's layout, and fetches it once", function()
    server.queue(facts(), WHOLE, facts(), facts())
    assert.are.equal(("%s/snapshots/%s/a.txt"):format(model, COMMIT), fetch())
    assert.are.equal(TEXT, utils.readfile(fetch()))
    assert.are.equal(TEXT, utils.readfile(hub.file("me/tiny", "in/b c.txt")))
    assert.are.equal(TEXT, utils.readfile(model .. "/blobs/" .. SHA256))
    assert.are.equal(COMMIT, utils.readfile(model .. "/refs/main"))
    assert.is_true(path.islink(fetch({ revision = COMMIT })))
    assert.matches("^HEAD /me/tiny/resolve/main/a.txt ", server.request(1))
    assert.matches("^GET /me/tiny/resolve/" .. COMMIT, server.request(2))
    assert.matches("/in/b%%20c.txt ", server.request(4))
    assert.is_nil(server.request(5))
  end)

  it_with_curl("follows a branch to its new commit", function()
    local moved = facts({ ETag = GIT_HASH, ["X-Repo-Commit"] = OTHER_COMMIT })
    server.queue(facts(), WHOLE, moved, WHOLE)
    assert.matches(COMMIT, fetch({ revision = "refs/pr/1" }))
    assert.matches(OTHER_COMMIT, fetch({ revision = "refs/pr/1" }))
    assert.matches("/resolve/refs%%2Fpr%%2F1/", server.request(1))
    assert.are.equal(OTHER_COMMIT, utils.readfile(model .. "/refs/refs/pr/1"))
  end)

  it_with_curl("remembers that a commit lacks a file", function()
    server.queue(answer(404, { ["X-Error-Code"] = "EntryNotFound", ["X-Repo-Commit"] = COMMIT }))
    assert.is_nil(fetch({ optional = true }))
    assert.is_true(path.isfile(("%s/.no_exist/%s/a.txt"):format(model, COMMIT)))
    assert.is_nil(fetch({ optional = true, revision = COMMIT }))
    assert.is_nil(server.request(2))
  end)

  it_with_curl("answers from the cache when offline, or when the server fails", function()
    env.HF_HUB_OFFLINE = "true"
    refuses("it is not in.*offline mode is on")
    env.HF_HUB_OFFLINE = nil
    server.queue(facts(), WHOLE, answer(503), "no HTTP at all")
    local file = fetch()
    assert.are.equal(file, fetch())
    assert.are.equal(file, fetch())
    env.HF_HUB_OFFLINE = "1"
    assert.are.equal(file, fetch())
    assert.is_nil(server.request(5))
  end)

  it_with_curl("gives up on a silent server", function()
    env.HF_HUB_ETAG_TIMEOUT = "0.05"
    refuses("timed out", "")
  end)

  it_with_curl("tries again, and resumes where the connection broke", function()
    server.queue(answer(429), facts(), CUT_SHORT, answer(502, {}, "a page"), REST)
    assert.are.equal(TEXT, utils.readfile(fetch()))
    assert.matches("Range: bytes=5%-", server.request(5))
  end)

  it_with_curl("keeps the part for a later run", function()
    refuses("status 500; run again", facts(), CUT_SHORT, answer(500), answer(500))
    server.queue(facts(), REST)
    assert.are.equal(TEXT, utils.readfile(fetch()))
  end)

  it_with_curl("starts over if the server ignores the range, or the part was damaged", function()
    server.queue(facts(), CUT_SHORT, WHOLE, facts({ ETag = GIT_HASH }), REST, WHOLE)
    assert.are.equal(TEXT, utils.readfile(fetch()))
    home:write(("hub/models--me--tiny/blobs/%s.incomplete"):format(GIT_HASH), "HELLO")
    assert.are.equal(TEXT, utils.readfile(hub.file("me/tiny", "b.txt")))
  end)

  it_with_curl("refuses contents of the wrong hash or size", function()
    local wrong = answer(200, {}, TEXT:upper())
    refuses("does not have the checksum " .. SHA256, facts(), wrong, wrong)
    refuses("does not have the checksum " .. GIT_HASH, facts({ ETag = GIT_HASH }), wrong, wrong)
    refuses("more than the 12 bytes", facts(), answer(200, {}, TEXT .. TEXT))
    assert.is_false(path.exists(model .. "/snapshots"))
  end)

  it_with_curl("shows the token to the hub, and not to the host that it redirects to", function()
    local store <close> = scripted.start()
    local elsewhere = answer(302, {
      Location = store.url .. "/blob",
      ["X-Repo-Commit"] = COMMIT,
      ["X-Linked-Etag"] = SHA256,
      ["X-Linked-Size"] = #TEXT,
    }, "moved")
    home:write("token", "hf_stored\n")
    server.queue(answer(307, { Location = "/renamed" }), elsewhere, elsewhere)
    store.queue(WHOLE)
    assert.are.equal(TEXT, utils.readfile(fetch()))
    assert.matches("^HEAD /renamed .*Authorization: Bearer hf_stored\n", server.request(2))
    assert.matches("Authorization: Bearer hf_stored\n", server.request(3))
    assert.no_match("hf_stored", store.request(1))
  end)

  it_with_curl("explains a refusal, without showing the token", function()
    refuses("set HF_TOKEN.*status 401", answer(401))
    refuses("no such folder.*status 404", answer(404))
    refuses("no revision 'main'", answer(404, { ["X-Error-Code"] = "RevisionNotFound" }))
    refuses("gated; accept its terms", answer(403, { ["X-Error-Code"] = "GatedRepo" }))
    for token, message in pairs({
      hf_secret = "check that your token",
      ["hf_secret\nX: y"] = "spaces",
    }) do
      env.HF_TOKEN = token
      server.queue(answer(403))
      local _, failure = pcall(fetch, { optional = true })
      assert.matches(message, failure)
      assert.no_match("secret", failure)
    end
  end)

  it_with_curl("lets no name and no answer lead out of the cache", function()
    for _, arguments in ipairs({
      { "../nowhere", "a.txt" },
      { "me/tiny/more", "a.txt" },
      { "me/tiny", "../a.txt" },
      { "me/tiny", "/a.txt" },
      { "me/tiny", "a.txt", { revision = "../../main" } },
    }) do
      assert.is_false(pcall(hub.file, table.unpack(arguments)))
    end
    assert.is_nil(server.request(1))
    refuses("no valid commit", facts({ ETag = "../../outside" }))
    refuses("no valid commit", facts({ ["X-Repo-Commit"] = "../../outside" }))
    refuses(
      "not supported or disabled",
      answer(302, { Location = "file://" .. home:write("f", "") })
    )
    assert.is_false(path.exists(home.path .. "/hub"))
  end)

  it_with_curl("waits for another download of the same file, and uses its result", function()
    local lock =
      native.lock_file(home:write(("hub/.locks/models--me--tiny/%s.lock"):format(SHA256), ""))
    local pause = stub(native, "pause", function()
      home:write("hub/models--me--tiny/blobs/" .. SHA256, TEXT)
      lock:close()
    end)
    finally(function()
      pause:revert()
    end)
    server.queue(facts())
    assert.are.equal(TEXT, utils.readfile(fetch()))
    assert.is_nil(server.request(2))
  end)

  it_with_curl("shows progress under the command alone", function()
    local large = ("x"):rep(6000000)
    local function stderr_of(name, prelude)
      server.queue(facts({ ETag = name, ["Content-Length"] = #large }), answer(200, {}, large))
      local source = ("%s require('etude').hub.file('me/tiny', '%s')"):format(prelude, name)
      local variables =
        tables.merge(env, { HF_HUB_CACHE = false, HF_HUB_OFFLINE = false, HF_TOKEN = false })
      return select(3, command.run_source(source, { env = variables }))
    end
    assert.matches("downloading 100%% of 6 MB: me/tiny/first\n", stderr_of("first", ""))
    assert.are.equal(
      "",
      stderr_of("second", "require('etude.trainer.defaults').progress_bar = false")
    )
  end)
end)

describe("the real hub", function()
  suite.it_with_peers("gives a file that huggingface_hub then finds in the cache", function()
    local home <close> = command.temporary_folder()
    local env = { HF_HUB_CACHE = home.path }
    local source = "print(require('etude').hub.file('timm/resnet18.a1_in1k', 'config.json'))"
    local status, ours, stderr = command.run_source(source, { env = env })
    assert.are.equal(0, status, stderr)
    assert.matches('"architecture": "resnet18"', utils.readfile(ours:match("[^\n]*")))

    local script = "from huggingface_hub import hf_hub_download as get;"
      .. "print(get('timm/resnet18.a1_in1k', 'config.json', local_files_only=True))"
    assert.are.equal(
      ours,
      (select(2, command.execute({ suite.torch_python, "-c", script }, { env = env })))
    )
  end)
end)
