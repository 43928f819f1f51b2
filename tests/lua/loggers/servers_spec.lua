local command = require("support.command")
local etude = require("etude")
local mock = require("lua.loggers.support.mock")
local runs = require("lua.loggers.support.runs")
local socket = require("socket")
local suite = require("support.suite")
local warnings_of = require("support.runs").warnings

local loggers = etude.loggers
local it_with_curl = suite.it_with_curl

local RUN = '{"info":{"run_id":"r1","status":"%s"},"data":{"metrics":[%s]}}'

local function run_with_square_at(step, status)
  return RUN:format(status or "RUNNING", step and ('{"key":"square","step":%d}'):format(step) or "")
end

local function start_mlflow()
  local server = mock.start()
  server:answer("get-by-name", '200 {"experiment":{"experiment_id":"7"}}')
  server:answer("create", ('200 {"run":%s}'):format(run_with_square_at(nil)))
  return server
end

local function taken(server, key)
  local found = {}
  for _, request in ipairs(server:requests("log-batch")) do
    for _, point in ipairs(request.status == 200 and request.body.metrics or {}) do
      found[#found + 1] = point.key == key and { point.step, point.value } or nil
    end
  end
  return found
end

local function last_status(server)
  local updates = server:requests("update")
  return updates[#updates].body.status
end

describe("MLflow", function()
  it_with_curl("sends a run in batches, under names that the server takes", function()
    local server <close> = start_mlflow()
    local trainer = runs.trainer({
      loggers.MLflow({
        tracking_uri = server.url .. "/",
        experiment_name = "a&b",
        rename_metrics = { square = "renamed" },
        ignore_metrics = { "time/*" },
      }),
    })
    trainer.logger:log_metrics({ ["/../x(é)"] = 0 / 0 })
    trainer:fit()
    trainer:close()
    assert.are.equal(
      "/api/2.0/mlflow/experiments/get-by-name?experiment_name=a%26b",
      server:requests()[1].target
    )
    assert.are.same(runs.SQUARES, taken(server, "renamed"))
    assert.are.same({ { 0, "NaN" } }, taken(server, "__/x_u00e9_"))
    assert.are.same({}, taken(server, "time/batch"))
    assert.is_true(#server:requests("log-batch") <= 3)
    assert.are.equal("FINISHED", last_status(server))
  end)

  for _, last in ipairs({ 5, 15 }) do
    it_with_curl(
      ("goes on with its run after a failure at %d, and sends no step twice"):format(last),
      function()
        local server <close> = start_mlflow()
        local folder <close> = command.temporary_folder()
        runs.resumable({ loggers.MLflow({ tracking_uri = server.url }) }, folder, last)
        assert.are.equal("FAILED", last_status(server))
        server:answer("get", ('200 {"run":%s}'):format(run_with_square_at(last, "FAILED")))
        server:answer("search", ('200 {"runs":[%s]}'):format(run_with_square_at(last, "FAILED")))
        runs.resumable({ loggers.MLflow({ tracking_uri = server.url }) }, folder)
        assert.are.same(runs.SQUARES, taken(server, "square"))
        assert.are.equal(1, #server:requests("create"))
        assert.are.equal("FINISHED", last_status(server))
      end
    )
  end

  it_with_curl(
    "warns once while the server is down, and sends the rest from a checkpoint",
    function()
      local server <close> = start_mlflow()
      local folder <close> = command.temporary_folder()
      server:answer("get-by-name", "503 busy")
      local warnings = warnings_of(function()
        runs.resumable({ loggers.MLflow({ tracking_uri = server.url }) }, folder, 15)
      end)
      assert.are.equal(1, #warnings)
      assert.matches("503: busy", warnings[1])

      server:answer("get-by-name", '200 {"experiment":{"experiment_id":"7"}}')
      runs.resumable({ loggers.MLflow({ tracking_uri = server.url }) }, folder)
      assert.are.same(runs.SQUARES, taken(server, "square"))
    end
  )

  it_with_curl("sends its token without the spaces around it", function()
    local server <close> = start_mlflow()
    local status, _, stderr = command.run_source(
      [[
    local etude = require("etude")
    local model = etude.Regressor(etude.nn.Linear(1, 1))
    etude.Trainer({ model = model, loggers = { etude.loggers.MLflow() } }):close()
  ]],
      {
        env = {
          MLFLOW_TRACKING_URI = server.url,
          MLFLOW_TRACKING_TOKEN = " made-up\n",
          MLFLOW_TRACKING_USERNAME = false,
        },
      }
    )
    assert.are.equal(0, status, stderr)
    assert.are.equal("Bearer made-up", server:requests("create")[1].authorization)
  end)

  it_with_curl("finds its run by the id in a checkpoint, or starts one if that is gone", function()
    for answer, created in pairs({
      [('200 {"run":%s}'):format(run_with_square_at(10))] = 1,
      ["404 {}"] = 2,
    }) do
      local server <close> = start_mlflow()
      local folder <close> = command.temporary_folder()
      local first = loggers.MLflow({ tracking_uri = server.url })
      local trainer = runs.trainer(
        { first },
        { max_duration = "10ba", save_folder = folder.path .. "/checkpoints" }
      )
      first:flush() -- so that it has its id before the save
      trainer:fit()
      trainer:close()
      server:answer("get", answer)
      server:answer("search", "200 {}")
      runs.resumable({ loggers.MLflow({ tracking_uri = server.url }) }, folder)
      assert.are.equal(created, #server:requests("create"))
      assert.matches("runs/get?run_id=r1", server:requests("get")[1].target, 1, true)
    end
  end)

  it_with_curl("trains on when the answers make no sense", function()
    local server <close> = mock.start()
    server:answer("get-by-name", "200 <html>")
    local warnings = warnings_of(function()
      runs.trainer({ loggers.MLflow({ tracking_uri = server.url }) }):fit()
    end)
    assert.are.same(
      { "MLflow logger: the server answered 200: <html>; training goes on without this logger" },
      warnings
    )
  end)

  it_with_curl("trains to the last batch while a server says nothing", function()
    local silent = assert(socket.bind("127.0.0.1", 0))
    local url = "http://127.0.0.1:" .. select(2, silent:getsockname())
    local warnings = warnings_of(function()
      local trainer = runs.trainer({ loggers.MLflow({ tracking_uri = url }) }, {
        each_batch = function(batch)
          return batch == 20 and silent:close()
        end,
      })
      trainer:fit()
      trainer:close()
      assert.are.equal(20, trainer.state.timestamp.batch)
    end)
    assert.are.equal(1, #warnings)
  end)

  it_with_curl("takes its address and password from the environment", function()
    local server <close> = start_mlflow()
    local recipe = [[
      local etude = require("etude")
      local model = etude.Regressor(etude.nn.Linear(1, 1))
      etude.Trainer({ model = model, loggers = { etude.loggers.MLflow() } })
    ]]
    local env = {
      MLFLOW_TRACKING_URI = server.url,
      MLFLOW_TRACKING_USERNAME = "Aladdin",
      MLFLOW_TRACKING_PASSWORD = "open sesame",
    }
    assert.are.equal(0, (command.run_source(recipe, { env = env })))
    assert.are.equal(
      "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==",
      server:requests("create")[1].authorization
    )
  end)

  it_with_curl("trusts the certificates that the environment names", function()
    local server <close> = mock.start()
    local recipe = [[
      local etude = require("etude")
      local model = etude.Regressor(etude.nn.Linear(1, 1))
      etude.Trainer({ model = model, loggers = { etude.loggers.MLflow() } }):close()
    ]]
    -- A bundle that is missing shows that it is the one in use, and needs no server that has TLS.
    local env = {
      MLFLOW_TRACKING_URI = server.url:gsub("^http", "https"),
      CURL_CA_BUNDLE = "no-bundle.pem",
    }
    local _, _, warnings = command.run_source(recipe, { env = env })
    assert.matches("no-bundle.pem", warnings, 1, true)
  end)

  it("refuses a folder for a server", function()
    assert.error_matches(function()
      loggers.MLflow({ tracking_uri = "./mlruns" })
    end, "needs a server's http or https address")
  end)
end)

describe("Slack", function()
  it_with_curl("posts the chosen values as plain text, and ends with the latest", function()
    local server <close> = mock.start()
    local slack = loggers.Slack({
      webhook_url = server.url .. "/hook",
      include_keys = { "sq*", "note" },
      log_interval = "100ba",
    })
    local trainer = runs.trainer({ slack })
    trainer.logger:log_metrics({ note = "<!channel> & *all*" })
    trainer:fit()
    local requests = server:requests("hook")
    assert.are.equal(1, #requests)
    local function block(kind, content)
      return { type = kind, text = { type = "plain_text", text = content, emoji = false } }
    end
    assert.are.same({
      block("header", "small, batch 20"),
      block("section", "note: &lt;!channel&gt; &amp; *all*"),
      block("section", "square: 400"),
    }, requests[1].body.blocks)
  end)

  it_with_curl(
    "stays within 50 blocks a message, and keeps the address out of its warning",
    function()
      local server <close> = mock.start()
      server:answer("secret", "400 invalid_blocks")
      local many = {}
      for index = 1, 60 do
        many["m" .. index] = index
      end
      local warnings = warnings_of(function()
        local trainer = runs.trainer({
          loggers.Slack({ webhook_url = server.url .. "/secret", include_keys = { "m?", "m??" } }),
        })
        trainer.logger:log_metrics(many)
        trainer:close()
      end)
      local requests = server:requests()
      assert.are.same({ 50, 12 }, { #requests[1].body.blocks, #requests[2].body.blocks })
      assert.are.same({ "Slack logger: the server answered 400: invalid_blocks" }, warnings)
    end
  )
end)
