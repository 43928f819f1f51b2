-- The real TensorBoard, wandb and MLflow read what the loggers write.
local command = require("support.command")
local etude = require("etude")
local mock = require("lua.loggers.support.mock")
local native = require("etude.native")
local runs = require("lua.loggers.support.runs")
local socket = require("socket")
local suite = require("support.suite")
local warnings_of = require("support.runs").warnings

local loggers = etude.loggers
local it_with_readers =
  suite.it_if(suite.peers and suite.readers_python and suite.with_curl, "needs --peers")

local SQUARES = {}
for batch = 1, 20 do
  SQUARES[batch] = { batch, batch * batch .. ".0" }
end

-- Nothing may report home, or look at the settings of whoever runs the tests.
local function python(folder, words, variables)
  local env = variables or {}
  env.HOME, env.WANDB_ERROR_REPORTING, env.MLFLOW_DISABLE_TELEMETRY = folder.path, "false", "true"
  env.WANDB_BASE_URL = env.WANDB_BASE_URL or false
  env.WANDB_MODE = not env.WANDB_BASE_URL and "offline"
  local status, stdout, stderr = command.execute(
    { suite.readers_python, table.unpack(words) },
    { env = env, cwd = folder.path }
  )
  assert(status == 0, stderr)
  return stdout, stderr
end

local function read_back(folder, ...)
  local script = suite.root .. "/tests/lua/loggers/support/read_back.py"
  return assert(native.decode_json((python(folder, { script, ... }))))
end

-- Fails at batch 15, resumes from 10, and then logs one of everything.
local function log_everything(folder, new_logger)
  runs.resumable({ new_logger() }, folder, 15)
  local trainer = runs.trainer(
    { new_logger() },
    { save_folder = folder.path .. "/checkpoints", autoresume = true }
  )
  trainer:fit()
  local logger = trainer.logger
  logger:log_hyperparameters({ width = 8, ["odd name?"] = { 0.5, "é" } })
  logger:log_metrics({ nan = 0 / 0, low = -math.huge, ["../a//b%é"] = 0.25 })
  logger:log_images(
    etude.tensor({ { { 0, 1 } }, { { 0.5, 2 } }, { { 0 / 0, -1 } } }),
    { name = "picture", masks = { truth = etude.tensor({ { 0, 1 } }) } }
  )
  logger:log_text("note", "<b>*as is*</b>\nnext")
  logger:log_text("long", ("x"):rep(70000))
  logger:log_table({ name = "samples", columns = { "a" }, rows = { { "*x*|<i>" } } })
  trainer:close()
end

describe("TensorBoard", function()
  it_with_readers("reads scalars, images and text", function()
    local folder <close> = command.temporary_folder()
    log_everything(folder, function()
      return loggers.Tensorboard({ log_dir = folder.path })
    end)
    local found = read_back(folder, "tensorboard", "small")
    assert.are.same(SQUARES, found.scalars.square)
    assert.are.same(
      { { { 20, "nan" } }, { { 20, "-inf" } } },
      { found.scalars.nan, found.scalars.low }
    )
    assert.are.same({ { { 0, 128, 0 }, { 255, 255, 0 } } }, found.images.picture)
    assert.are.same({ { { 0, 0, 0 }, { 208, 171, 140 } } }, found.images["picture/truth"])
    assert.matches("<code>&lt;b&gt;*as is*&lt;/b&gt;\nnext", found.texts.note, 1, true)
    assert.matches("<td>&#42;x&#42;&#124;&#60;i&#62;</td>", found.texts.samples, 1, true)
  end)
end)

describe("wandb", function()
  local function write_run(folder, log_artifacts)
    log_everything(folder, function()
      return loggers.WandB({
        project = "p",
        tags = { "t" },
        log_artifacts = log_artifacts,
        init_kwargs = { dir = folder.path, id = "abc" },
      })
    end)
    return "wandb/offline-run-small"
  end

  it_with_readers("reads the run, and agrees with the artifact's digest", function()
    local folder <close> = command.temporary_folder()
    local listing =
      python(folder, { "-m", "wandb", "leet", "inspect", "--json", write_run(folder, true) })
    local last = {}
    for line in listing:gmatch("[^\n]+") do
      local record = assert(native.decode_json(line))
      last[record.type] = record[record.type]
    end
    assert.are.same(
      { "abc", "p", "small", { "t" } },
      { last.run.run_id, last.run.project, last.run.display_name, last.run.tags }
    )
    assert.are.same({ 20, 0 }, { last.history.item._step, last.exit.exit_code })

    local entry = last.artifact.manifest.contents[1]
    local checkpoint = folder.path .. "/checkpoints/" .. entry.path
    local digests = { last.artifact.digest, entry.digest }
    assert.are.same(
      { digests, digests },
      read_back(folder, "artifacts", entry.path, checkpoint, entry.local_path)
    )
  end)

  it_with_readers("syncs the run to a stand-in for its server", function()
    local folder <close> = command.temporary_folder()
    local server <close> = mock.start()
    local run = '{"id":"1","name":"abc","project":{"name":"p","entity":{"name":"e"}}}'
    server:answer(
      "graphql",
      (
        '200 {"data":{"viewer":{"entity":"e"},"upsertBucket":{"bucket":%s},'
        .. '"createRunFiles":{"runID":"1","uploadHeaders":[],"files":[]}}}'
      ):format(run)
    )
    local variables = { WANDB_BASE_URL = server.url, WANDB_API_KEY = ("0"):rep(40) }
    python(folder, { "-m", "wandb", "sync", write_run(folder, false) }, variables)

    local history, streams = {}, server:requests("file_stream")
    for _, request in ipairs(streams) do
      local file = (request.body.files or {})["wandb-history.jsonl"]
      history[#history + 1] = file and table.concat(file.content, "\n")
    end
    local lines = table.concat(history, "\n")
    local squares = {}
    for line in lines:gmatch("[^\n]+") do
      local square = tonumber(line:match('"square":(%d+)'))
      squares[#squares + 1] = square and { tonumber(line:match('"_step":(%d+)')), square }
    end
    assert.are.same(runs.SQUARES, squares)
    local parts = { '"nan":NaN', '"low":-Infinity', '"images/separated"', ("x"):rep(70000) }
    for _, part in ipairs(parts) do
      assert.is_truthy(lines:find(part, 1, true), part:sub(1, 20))
    end
    assert.is_true(streams[#streams].body.complete)
    local all = server.folder:read("requests")
    assert.matches([[\"width\":{\"value\":8}]], all, 1, true)
    assert.matches('CreateRunFiles[^\n]*"media/images/1.png"', all)
  end)
end)

describe("an MLflow server", function()
  local function free_port()
    local listener = assert(socket.bind("127.0.0.1", 0))
    local _, port = listener:getsockname()
    listener:close()
    return port
  end

  -- It has workers, so it gets a process group of its own to be stopped by.
  local function start_server(folder, port)
    local line = "cd %s && echo $$ && HOME=$PWD MLFLOW_DISABLE_TELEMETRY=true"
      .. " MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false"
      .. " exec setsid timeout 600 %s -m mlflow server --host 127.0.0.1 --port %d --workers 1"
      .. " --backend-store-uri sqlite:///mlflow.db >server.log 2>&1"
    folder:write("server.log", "")
    local output = assert(
      io.popen(line:format(command.quote(folder.path), command.quote(suite.readers_python), port))
    )
    local group = output:read("n")
    return setmetatable({}, {
      __close = function()
        os.execute("kill -KILL -" .. group)
        output:close()
      end,
    })
  end

  it_with_readers("has one run, with each step once", function()
    local folder <close> = command.temporary_folder()
    local port = free_port()
    local _ <close> = start_server(folder, port)
    local url, deadline = "http://127.0.0.1:" .. port, os.time() + 300
    while not require("socket.http").request(url .. "/health") do
      assert(os.time() < deadline, folder:read("server.log"))
      socket.sleep(0.2)
    end

    runs.resumable(
      { loggers.MLflow({ tracking_uri = url, experiment_name = "a & b", tags = { who = "me" } }) },
      folder,
      5
    )
    assert.are.same(
      {},
      warnings_of(function()
        log_everything(folder, function()
          return loggers.MLflow({ tracking_uri = url, experiment_name = "a & b" })
        end)
      end)
    )
    local found = read_back(folder, "mlflow", url, "a & b")
    assert.are.equal(1, #found)
    local run = found[1]
    assert.are.same({ "small", "FINISHED", "me" }, { run.name, run.status, run.tags.who })
    assert.are.same({ "8", '[0.5,"é"]' }, { run.params.width, run.params["odd name_"] })
    assert.are.same(SQUARES, run.metrics.square)
    assert.are.same({ { 20, "nan" } }, run.metrics.nan)
    assert.are.same({ { 20, "0.25" } }, run.metrics["__/a/b_u00e9"])
  end)
end)
