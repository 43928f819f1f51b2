local command = require("support.command")
local defaults = require("etude.trainer.defaults")
local etude = require("etude")
local suite = require("support.suite")

local ERASE_LINE = "\r\27[K"

-- Inputs of zero and a rate of zero: every batch has the loss (1 - 0)^2.
local function new_trainer(options)
  local rows =
    etude.data.tensors({ input = etude.zeros({ 40, 1 }), target = etude.ones({ 40, 1 }) })
  local loader = etude.data.Loader(rows, { batch_size = 4 })
  return etude.Trainer({
    model = etude.Regressor(etude.nn.Linear(1, 1, { bias = false })),
    train_dataloader = loader,
    eval_dataloader = options.label
      and etude.Evaluator({ label = options.label, dataloader = loader }),
    max_duration = options.duration or "2ep",
    callbacks = { options.clock },
    progress_bar = options.progress_bar ~= false,
  })
end

-- Returns what the bar writes, when each batch takes options.step seconds on a clock of our own.
local function writes_of(options)
  local time, writes = 0, {}
  local function tick()
    time = time + options.step
  end
  options.clock = { batch_end = tick, eval_batch_end = tick }

  local stderr = {}
  function stderr:write(text)
    writes[#writes + 1] = text
  end

  local replaced = {}
  local function replace(holder, name, value)
    replaced[#replaced + 1] = { holder, name, holder[name] }
    holder[name] = value
  end
  local function constant(value)
    return function()
      return value
    end
  end
  replace(io, "stderr", stderr)
  replace(os, "getenv", constant(options.term or "xterm"))
  replace(defaults, "terminal_columns", constant(options.columns))
  replace(etude, "now", function()
    return time
  end)
  local done, problem = pcall(function()
    local trainer = new_trainer(options)
    trainer:fit()
    if options.more then
      trainer:fit({ duration = options.more })
    end
  end)
  for _, entry in ipairs(replaced) do
    entry[1][entry[2]] = entry[3]
  end
  assert(done, problem)
  return writes
end

local function plain_lines_of(options)
  local lines = writes_of(options)
  for index, line in ipairs(lines) do
    lines[index] = line:gsub("  [%d.]+[kMG]? samples/s", "  RATE")
  end
  return lines
end

describe("ProgressBar off a terminal", function()
  it("prints a line for each epoch and evaluation", function()
    assert.are.same({
      "epoch 1/2  batch 10/10  50%  RATE  0:05 left  loss 1\n",
      "eval  batch 10/10  100%  RATE  in 0:05  mean_squared_error 1\n",
      "epoch 2/2  batch 10/10  100%  RATE  in 0:15  loss 1\n",
      "eval  batch 10/10  100%  RATE  in 0:05  mean_squared_error 1\n",
    }, plain_lines_of({ step = 0.5, label = "eval" }))
  end)

  it("prints one every ten seconds in between, and one where a fit ends", function()
    assert.are.same({
      "epoch 1  batch 3/10  37%  RATE  0:20 left  loss 1\n",
      "epoch 1  batch 6/10  75%  RATE  0:08 left  loss 1\n",
      "epoch 1  batch 8/10  100%  RATE  in 0:32  loss 1\n",
    }, plain_lines_of({ step = 4, duration = "8ba" }))
  end)

  it("counts on when a second fit starts in the middle of an epoch", function()
    local lines = plain_lines_of({ step = 1, duration = "3ba", more = "2ba" })
    assert.are.equal("epoch 1  batch 5/10  100%  RATE  in 0:02  loss 1\n", lines[2])
  end)

  it("writes hours", function()
    assert.matches(" 1:03:20 left ", writes_of({ step = 200 })[1])
  end)

  it("treats a dumb terminal as none", function()
    local dumb = plain_lines_of({ step = 0.5, columns = 80, term = "dumb" })
    assert.are.same(plain_lines_of({ step = 0.5 }), dumb)
  end)

  it("keeps a label from commanding the terminal", function()
    assert.matches("^a%?%[2J%?%?%%sé  ", writes_of({ step = 0, label = "a\27[2J\n\u{9B}%sé" })[2])
    assert.matches("^caf%?  ", writes_of({ step = 0, label = "caf\xE9" })[2])
  end)

  it("gives the engine no work", function()
    local function tasks_run(progress_bar)
      local before = etude.stats().tasks_run
      writes_of({ step = 10, label = "eval", progress_bar = progress_bar })
      return etude.stats().tasks_run - before
    end
    assert.are.equal(tasks_run(false), tasks_run(true))
  end)
end)

describe("ProgressBar on a terminal", function()
  it("redraws at most ten times a second, however short the epochs", function()
    local writes = writes_of({ step = 1 / 512, duration = "50ep", columns = 80 })
    assert.are.equal(500 // 52 + 1, #writes) -- 52 steps make a tenth of a second
    assert.matches("^\r\27%[Kep.* 50/50 .* 10/10 %[=+%] .*loss 1\n$", writes[#writes])
  end)

  it("fills the bar with the share of the fit that is done", function()
    local bar = writes_of({ step = 1, columns = 200 })[10]:match(" %[[= ]+%]")
    assert.are.equal(" [" .. ("="):rep(15) .. (" "):rep(15) .. "]", bar)
  end)

  it("fills each width exactly, and loses no result", function()
    for _, columns in ipairs({ 1, 2, 10, 25, 40, 55, 60, 70, 80, 132 }) do
      local writes = writes_of({ step = 1, duration = "1ep", columns = columns, label = "検証" })
      for _, text in ipairs(writes) do
        assert.are.equal(ERASE_LINE, text:sub(1, #ERASE_LINE))
        local row = text:sub(#ERASE_LINE + 1):match("[^\n]*"):gsub("[\xE0-\xEF]..", "XX")
        assert.is_true(#row == columns or #row < columns and text:sub(-1) == "\n", text)
      end
      assert.matches("mean_squared_error 1\n$", writes[#writes])
    end
  end)

  it("gets the real terminal's width from `etude run`", function()
    local folder <close> = command.temporary_folder()
    folder:write("recipe.lua", [[print(require("etude.trainer.defaults").terminal_columns())]])
    local line = ("stty cols 57; %s run recipe.lua"):format(command.quote(suite.command))
    local options = { cwd = folder.path, env = { SHELL = "/bin/sh" } }
    local _, on_terminal = command.execute({ "script", "-qec", line, "/dev/null" }, options)
    assert.are.equal("57\r\n", on_terminal)
    assert.are.same({ 0, "nil\n", "" }, { command.run({ "run", "recipe.lua" }, options) })
  end)
end)
