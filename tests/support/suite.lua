-- What this run of the tests includes, and where things are. scripts/test sets the variables.
local path = require("pl.path")

local function variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

local this_file = path.abspath(debug.getinfo(1, "S").source:sub(2))
local root = path.normpath(path.join(path.dirname(this_file), "..", ".."))
local shared = variable("ETUDE_SHARED") or path.normpath(root .. "/../shared")

local suite = {
  peers = variable("ETUDE_TEST_PEERS") == "1",
  long = variable("ETUDE_TEST_LONG") == "1",
  sanitized = variable("ETUDE_TEST_SANITIZE") ~= nil,
  with_images = variable("ETUDE_TEST_IMAGES") ~= "0",
  with_zlib = variable("ETUDE_TEST_ZLIB") ~= "0",
  with_curl = variable("ETUDE_TEST_CURL") ~= "0",
  with_tokenizers = variable("ETUDE_TEST_TOKENIZERS") ~= "0",
  with_mpi = variable("ETUDE_TEST_MPI") ~= "0",
  root = root,
  command = root .. "/build/etude", -- run_specs.lua puts the running one here
  shared = shared,
  data = variable("ETUDE_TEST_DATA") or shared .. "/data",
  torch_python = variable("ETUDE_TORCH_PYTHON"),
  readers_python = variable("ETUDE_READERS_PYTHON"),
  streaming_python = variable("ETUDE_STREAMING_PYTHON"),
  composer_python = variable("ETUDE_COMPOSER_PYTHON"),
}

-- In place of `it`, for a test that cannot run. Inside a test, call busted's pending(reason).
-- scripts/test lists both kinds.
function suite.skip(name, reason)
  require("busted").pending(("%s (%s)"):format(name, reason))
end

-- Returns a stand-in for `it` that skips its tests unless the condition holds.
function suite.it_if(condition, reason)
  return function(name, test)
    if condition then
      require("busted").it(name, test)
    else
      suite.skip(name, reason)
    end
  end
end

suite.it_with_peers = suite.it_if(suite.peers, "needs --peers")
suite.it_with_tokenizers = suite.it_if(suite.with_tokenizers, "needs ETUDE_WITH_TOKENIZERS")
suite.it_with_images = suite.it_if(suite.with_images, "needs ETUDE_WITH_IMAGES")
suite.it_with_curl = suite.it_if(suite.with_curl, "needs ETUDE_WITH_CURL")
suite.it_long = suite.it_if(suite.long, "needs --long")
suite.it_long_with_peers = suite.it_if(suite.long and suite.peers, "needs --long and --peers")

return suite
