local etude = require("etude")

local function trainer_with(algorithms)
  local columns = { input = etude.ones({ 2, 1 }), target = etude.ones({ 2, 1 }) }
  return etude.Trainer({
    model = etude.Regressor(etude.nn.Linear(1, 1)),
    train_dataloader = etude.data.Loader(etude.data.tensors(columns), { batch_size = 2 }),
    max_duration = "1ba",
    algorithms = algorithms,
  })
end

describe("etude.algorithm", function()
  it("gives each instance its checked options, and then runs setup", function()
    local Scale = etude.algorithm("Scale", { factor = etude.option.number({ default = 2 }) })
    function Scale:setup()
      self.square = self.options.factor ^ 2
    end
    assert.are.equal(4, Scale().square)
    assert.are.equal(9, Scale({ factor = 3 }).square)
    assert.error_matches(function()
      Scale({ facter = 3 })
    end, "Scale has no option 'facter'; did you mean 'factor'")
  end)

  it("orders by phase, then as listed, and unwinds after the loss", function()
    local before, after, methods = {}, {}, {}
    local phases = { "loss", "default", "target", "mix", "default", "select", "layout", "surgery" }
    for index, phase in ipairs(phases) do
      local Noting = etude.algorithm("Noting", {}, { phase = phase })
      function Noting:before_loss()
        table.insert(before, index)
      end
      function Noting:after_loss()
        table.insert(after, index)
      end
      methods[index] = Noting()
    end
    trainer_with(methods):fit()
    assert.are.same({ 8, 7, 6, 2, 5, 4, 3, 1 }, before)
    assert.are.same({ 1, 3, 4, 5, 2, 6, 7, 8 }, after)
  end)

  it("refuses a conflict that either side declares, also with its own kind", function()
    local Picky = etude.algorithm("Picky", {}, { conflicts = { "ChannelsLast", "Picky" } })
    function Picky:batch_start() end
    local other = etude.algorithms.ChannelsLast()
    trainer_with({ Picky() })
    for _, methods in ipairs({ { Picky(), other }, { other, Picky() }, { Picky(), Picky() } }) do
      assert.error_matches(function()
        trainer_with(methods)
      end, "Picky cannot run together with %u")
    end
  end)

  it("refuses two algorithms with one claim, naming both", function()
    local methods = {}
    for index, name in ipairs({ "Slow", "Quick" }) do
      local Averaging = etude.algorithm(name, {}, { claims = { "average the weights" } })
      function Averaging:batch_end() end
      methods[index] = Averaging()
    end
    trainer_with({ methods[1] })
    assert.error_matches(function()
      trainer_with(methods)
    end, "Slow cannot run together with Quick: both average the weights")
  end)

  it("checks its definition", function()
    for message, arguments in pairs({
      ["a new algorithm needs a name"] = { {} },
      ["declare rate with etude.option"] = { "Wrong", { rate = 0.1 } },
      ["phase must be one of 'rebuild'"] = { "Wrong", {}, { phase = "late" } },
      ["conflicts must be a list of strings"] = {
        "Wrong",
        {},
        { conflicts = { etude.algorithms.CutMix } },
      },
    }) do
      assert.matches(message, select(2, pcall(etude.algorithm, table.unpack(arguments))), 1, true)
    end
  end)
end)
