local command = require("support.command")

-- The loss is the weight itself, so each step lowers it by the rate.
local PRELUDE = [[
  local etude = require("etude")
  local Slope = etude.model("Slope")
  function Slope:init()
    self.w = etude.zeros({ 1 }):requires_grad()
  end
  function Slope:forward(batch)
    return self.w * batch.input
  end
  function Slope.loss(_, outputs)
    return outputs:mean()
  end

  local function trainer_for(optimizer, duration)
    local samples = etude.data.tensors({ input = etude.ones({ 8 }) })
    return etude.Trainer({
      model = Slope(),
      train_dataloader = etude.data.Loader(samples, { batch_size = 1 }),
      optimizers = optimizer,
      schedulers = function()
        return 0.5
      end,
      max_duration = duration,
      progress_bar = false,
    })
  end

  local function resumed(before, after)
    local first, second = trainer_for(before, "2ba"), trainer_for(after, "4ba")
    first:fit()
    second.state:load_state_dict(first.state:state_dict())
    second:fit()
    print(second.state.model.w:item())
  end
]]

local function run(source)
  local status, stdout, stderr = command.run_source(PRELUDE .. source)
  assert.are.equal(0, status, stderr)
  return tonumber(stdout), stderr
end

describe("a resumed Trainer", function()
  it("row 8: applies half the learning rate, and says so", function()
    local weight, stderr = run("resumed(etude.optim.SGD({ lr = 4 }), etude.optim.SGD({ lr = 2 }))")
    assert.are.equal(-(2 + 2 + 1 + 1), weight)
    assert.matches("SGD: lr is now 2, as the recipe says; it was 4", stderr, 1, true)
  end)

  it("goes on with the state of an optimizer written in Lua", function()
    local weight = run([[
      local Hastening = etude.optimizer("Hastening")
      function Hastening:update(parameter, gradient, state, settings)
        state.total = gradient + (state.total or 0)
        parameter:sub_(state.total * settings.lr)
      end
      resumed(Hastening({ lr = 2 }), Hastening({ lr = 2 }))
    ]])
    assert.are.equal(-(1 + 2 + 3 + 4), weight)
  end)
end)
