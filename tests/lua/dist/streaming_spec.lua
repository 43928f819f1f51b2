local command = require("support.command")
local ranks = require("lua.dist.support.ranks")
local sets = require("lua.streaming.support.sets")
local suite = require("support.suite")

local SHARDS, SAMPLES = 41, 801 -- the last batch has one sample
local RECIPE = ranks.folder .. "/streaming.lua"
local UNSHARE = { "unshare", "--user", "--map-root-user", "--net", "--uts" }

local folder = command.folder_for_each_test()
local remote
before_each(function()
  remote = sets.numbers(folder.path .. "/files/set", SAMPLES, {})
end)

local function assert_like_one_process(status, stdout, stderr)
  assert.are.equal(0, status, stderr)
  local other <close> = command.temporary_folder()
  local _, alone = command.run({ "run", RECIPE, remote }, { cwd = other.path })
  local batches, weight = alone:match("^(.*)weight (.*)$")
  assert.are.equal(SAMPLES, select(2, batches:gsub("%d+", "")))
  assert.are.equal(batches, stdout:match("^(.*)weight"))
  assert.is_near(tonumber(weight), tonumber(stdout:match("weight (.*)$")), 1e-6)
end

local function in_namespaces(...)
  local words = table.move({ ... }, 1, select("#", ...), #UNSHARE + 1, { table.unpack(UNSHARE) })
  return command.execute(words, { cwd = folder.path, env = ranks.env })
end

describe("a streaming run has the batches and the weights of one process", function()
  ranks.it("on 3 ranks that share a cache", function()
    local options = { cwd = folder.path, env = ranks.env }
    assert_like_one_process(command.run({ "run", "-n", 3, RECIPE, remote }, options))
  end)

  ranks.it("on two hosts, which fetch about half of the shards each", function()
    if not suite.with_curl or in_namespaces("ip", "link", "add", "type", "veth") ~= 0 then
      return pending("needs libcurl, and a system that lets us make network namespaces")
    end
    local server = suite.root .. "/tests/lua/streaming/support/faulty_server.lua"
    local script = ranks.folder .. "/two_hosts.sh"
    assert_like_one_process(in_namespaces("bash", script, suite.command, server, RECIPE))

    local fetched = 0
    for host = 0, 1 do
      local shards = #sets.files(("%s/cache-%d"):format(folder.path, host), "*.shard")
      assert.is_near(SHARDS / 2, shards, 3)
      fetched = fetched + shards
    end
    assert.are.equal(fetched, select(2, folder:read("requests"):gsub("shard%.%d+%.mds", "")))
  end)
end)
