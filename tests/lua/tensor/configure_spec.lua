local command = require("support.command")
local etude = require("etude")

describe("etude.configure", function()
  it("keeps what it is not given, and wins over the variables", function()
    local source = [[
      local etude = require("etude")
      etude.configure({ threads = 3, instruction_set = "baseline" })
      etude.configure({ device = "reference" })
      etude.configure({})
      print(etude.info().device, etude.info().eager)
      etude.configure({ device = "cpu", eager = false })
      local info = etude.info()
      print(info.threads, info.instruction_set, info.eager)
    ]]
    local env = { ETUDE_EAGER = "1", ETUDE_THREADS = "5" }
    local _, output, complaints = command.run_source(source, { env = env })
    assert.are.equal("reference\ttrue\n3\tbaseline\tfalse\n", output, complaints)
  end)

  it("takes along tensors, their views, work not yet run, and a backward to come", function()
    local before = etude.info().device
    finally(function()
      etude.configure({ device = before })
    end)
    local x = etude.tensor({ 1.0, 2.0, 3.0 }):requires_grad()
    local large = etude.arange(600000)
    local tail = large:narrow(1, 599999, 2)
    local loss = (x * x):sum()

    etude.configure({ device = before == "reference" and "cpu" or "reference" })
    loss:backward()
    large:add_(1)
    assert.are.equal(14, loss:item())
    assert.are.same({ 2, 4, 6 }, x.grad:totable())
    assert.are.same({ 599999, 600000 }, tail:totable())
  end)
end)
