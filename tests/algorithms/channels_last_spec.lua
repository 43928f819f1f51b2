local etude = require("etude")
local probe = require("algorithms.probe")
local ChannelsLast, nn = etude.algorithms.ChannelsLast, etude.nn

local OwnKernel = nn.module("OwnKernel")

function OwnKernel:init()
  self.kernel = nn.Parameter(etude.randn({ 4, 3, 2, 2 }))
end

function OwnKernel:forward(x)
  return etude.conv2d(x, self.kernel):mean({ 3, 4 })
end

local function train(algorithms)
  etude.seed(0)
  local columns = { input = etude.randn({ 6, 3, 5, 5 }), target = etude.randint(0, 4, { 6 }) }
  local model = etude.Classifier(OwnKernel())
  etude
    .Trainer({
      model = model,
      train_dataloader = etude.data.Loader(etude.data.tensors(columns), { batch_size = 4 }),
      optimizers = etude.optim.SGD({ lr = 0.1, momentum = 0.9 }),
      max_duration = "2ep",
      algorithms = algorithms,
    })
    :fit()

  model:zero_grad()
  local outputs = model(columns)
  model:loss(outputs, columns):backward()
  local weights = model:state_dict()["module.kernel"]
  return model.module, { outputs:totable(), model.module.kernel.grad:totable(), weights:totable() }
end

describe("ChannelsLast", function()
  it("changes the layout, but no output, gradient or saved weight", function()
    local plain, expected = train({})
    local rearranged, actual = train({ ChannelsLast() })
    assert.is_false(plain.kernel:is_contiguous("channels_last"))
    assert.is_true(rearranged.kernel:is_contiguous("channels_last"))
    probe.assert_close(expected, actual)
  end)

  it("acts after surgery, wherever it is listed", function()
    local Surgery = etude.algorithm("Surgery", {}, { phase = "surgery" })
    function Surgery:init(state)
      state.model.module = OwnKernel()
    end
    assert.is_true(train({ ChannelsLast(), Surgery() }).kernel:is_contiguous("channels_last"))
  end)

  it("has nothing to do for nn.Conv2d", function()
    assert.is_true(nn.Conv2d(3, 4, 2).weight:is_contiguous("channels_last"))
  end)
end)
