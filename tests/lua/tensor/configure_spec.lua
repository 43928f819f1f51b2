local command = require("support.command")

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
end)
