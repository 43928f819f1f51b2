local command = require("support.command")
local etude = require("etude")
local suite = require("support.suite")

local CASES = {
  resnet18 = { "resnet", { depth = 18 } },
  resnet50 = { "resnet", { depth = 50, output_stride = 8 } },
  efficientnet = { "efficientnet", { dropout = 0, drop_path = 0 } },
  vit = {
    "vit",
    { image_size = 48, patch_size = 8, width = 96, depth = 3, heads = 3, qkv_bias = true },
  },
}

describe("the image models, with the weights of torchvision's and timm's", function()
  local folder

  setup(function()
    if suite.peers then
      folder = command.temporary_folder()
      local script = suite.root .. "/tests/models/image_models_peer.py"
      command.output_of(
        { suite.torch_python, script, folder.path },
        { env = { PYTHONPATH = suite.root .. "/tests/support", PYTHONDONTWRITEBYTECODE = "1" } }
      )
    end
  end)

  teardown(function()
    if folder then
      folder:remove()
    end
  end)

  for name, case in require("pl.tablex").sort(CASES) do
    suite.it_with_peers("give the same logits and gradients: " .. name, function()
      local family, options = table.unpack(case)
      options.num_classes = 10
      local model = etude.models[family](options)
      local peer, weights = etude.load(("%s/%s.safetensors"):format(folder.path, name)), {}
      for key, tensor in pairs(peer) do
        if key:find("^weights/") then
          weights[key:match("/(.*)")] = tensor
        end
      end
      model:load_state_dict(weights)

      local batch = { input = peer.input, target = peer.target }
      local logits = model(batch)
      model:loss(logits, batch):backward()
      local scale = peer.logits:abs():max():item()
      assert.is_near(0, (logits - peer.logits):abs():max():item(), 1e-4 * scale)

      for key, parameter in model:named_parameters() do
        local expected = peer["gradients/" .. key]
        local missed = (parameter.grad - expected):norm():item()
        assert.is_near(0, missed, 1e-4 * expected:norm():item() + 1e-4, key)
      end
    end)
  end
end)
