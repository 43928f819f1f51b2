local command = require("support.command")
local etude = require("etude")
local runs = require("lua.loggers.support.runs")
local warnings_of = require("support.runs").warnings

local function printed(options, log_interval)
  local pieces = {}
  local stream = {
    write = function(_, text)
      pieces[#pieces + 1] = text
    end,
  }
  local console = etude.loggers.Console({ stream = stream, log_interval = log_interval })
  local trainer <close> = runs.trainer({ console }, options)
  trainer:fit()
  return table.concat(pieces)
end

describe("the Console logger", function()
  it("counts in epochs if the run does", function()
    local headings = {}
    for heading in printed({ max_duration = "2ep" }, "3ba"):gmatch("(%[epoch[^\n]*):\n") do
      headings[#headings + 1] = heading
    end
    assert.are.same({
      "[epoch=1][batch=1/4]",
      "[epoch=1][batch=3/4]",
      "[epoch=2][batch=2/4]",
      "[epoch=2][batch=8]",
    }, headings)
  end)

  it("prints text and tables, each on one line", function()
    local text = printed({
      max_duration = "2ba",
      each_batch = function(_, logger)
        logger:log_text("poem", "one\ntwo")
        logger:log_table({ name = "pets", columns = { "kind", "legs" }, rows = { { "cat", 4 } } })
      end,
    })
    assert.matches("\tTrain poem: one[^\n]+two\n", text)
    assert.matches("\tTrain pets: [^\n]*kind[^\n]*legs[^\n]*cat[^\n]*4", text)
  end)

  it("warns once if it cannot print, and the run goes on", function()
    local stream = {
      write = function()
        return nil, "no room"
      end,
    }
    local trainer <close> = runs.trainer({ etude.loggers.Console({ stream = stream }) })
    local warnings = warnings_of(function()
      trainer:fit()
    end)
    assert.are.same({ "Console logger: cannot print: no room" }, warnings)
    assert.are.equal(20, trainer.state.timestamp.batch)
  end)

  it("comes with the Trainer's log_to_console", function()
    local status, _, stderr = command.run_source([[
      local etude = require("etude")
      local ones = etude.ones({ 1, 1 })
      local samples = etude.data.tensors({ input = ones, target = ones })
      etude.Trainer({
        model = etude.Regressor(etude.nn.Linear(1, 1)),
        train_dataloader = etude.data.Loader(samples, { batch_size = 1 }),
        max_duration = "2ba",
        device = "cpu",
        log_to_console = true,
      }):fit()
    ]])
    assert.are.equal(0, status, stderr)
    assert.matches("%[batch=1/2%]:.*%[batch=2/2%]:.*Train loss", stderr)
  end)
end)
