local command = require("support.command")
local etude = require("etude")
local json = require("dkjson")
local runs = require("support.runs")
local suite = require("support.suite")

local nn = etude.nn

local IN_PYTORCH = [[
import json, sys, torch
given = {name: torch.tensor(values) for name, values in json.load(sys.stdin).items()}
x, mask = given.pop("x"), given.pop("mask")
layer = torch.nn.MultiheadAttention(12, 3, batch_first=True)
layer.load_state_dict({name.replace("in_proj.", "in_proj_"): w for name, w in given.items()})
later = torch.ones(5, 5).triu(1).bool()
print(json.dumps(layer(x, x, x, key_padding_mask=mask == 0, attn_mask=later)[0].tolist()))
]]

describe("Attention", function()
  it("drops weights in training only", function()
    local attend, x = nn.Attention({ dropout = 0.5 }), etude.randn({ 1, 2, 6, 4 })
    local plain = etude.attention(x, x, x)
    assert.is_true(runs.distance(plain, attend(x, x, x)) > 0.1)
    attend:eval()
    assert.are.equal(0, runs.distance(plain, attend(x, x, x)))
  end)

  it("takes up ALiBi without gaining any state", function()
    local attend, x = nn.Attention(), etude.zeros({ 1, 1, 2, 1 })
    attend.alibi = true
    local y = attend(x, x, etude.tensor({ 0.0, 1.0 }):reshape({ 1, 1, 2, 1 }))
    local near, far = table.unpack(y:flatten():totable())
    assert.near(1 / (1 + math.exp(1 / 256)), near, 1e-6)
    assert.near(1 - near, far, 1e-6)
    assert.are.same({}, attend:state_dict())
  end)
end)

describe("MultiheadAttention", function()
  it("starts with PyTorch's bounds", function()
    local layer = nn.MultiheadAttention(64, 4)
    assert.near(math.sqrt(6 / (64 + 192)), layer.in_proj.weight:abs():max():item(), 1e-3)
    assert.are.equal(0, (layer.in_proj.bias:norm() + layer.out_proj.bias:norm()):item())
    assert.are.equal(2, #nn.MultiheadAttention(64, 4, { bias = false }):parameters())
  end)

  it("drops the same weights in microbatches as in a whole batch", function()
    local function trained(grad_accum)
      etude.seed(0)
      local layer = nn.MultiheadAttention(8, 2, { dropout = 0.5 })
      local samples = { input = etude.randn({ 6, 9, 8 }), target = etude.randn({ 6, 9, 8 }) }
      local trainer <close> = etude.Trainer({
        model = etude.Regressor(layer),
        train_dataloader = etude.data.Loader(etude.data.tensors(samples), { batch_size = 6 }),
        optimizers = etude.optim.SGD({ lr = 1 }),
        max_duration = "2ba",
        grad_accum = grad_accum,
      })
      trainer:fit()
      return layer.in_proj.weight:detach()
    end
    assert.is_true(runs.distance(trained(1), trained(3)) < 1e-6)
  end)

  it("names a width or an input that does not fit", function()
    assert.error_matches(function()
      nn.MultiheadAttention(10, 4)
    end, "4 heads cannot share a width of 10")
    assert.error_matches(function()
      nn.MultiheadAttention(8, 4)(etude.zeros({ 5, 8 }))
    end, "%[batch, positions, width%], but got .*float32%[5, 8%]")
  end)

  suite.it_with_peers("gives the output of PyTorch's", function()
    local layer = nn.MultiheadAttention(12, 3, { causal = true })
    local x = etude.randn({ 2, 5, 12 })
    local mask = etude.tensor({ { 1, 1, 1, 0, 0 }, { 1, 0, 1, 1, 1 } })
    local given = { x = x:totable(), mask = mask:totable() }
    for name, weight in pairs(layer:state_dict()) do
      given[name] = weight:detach():normal_(0, 0.3):totable()
    end
    local output = command.output_of(
      { suite.torch_python, "-c", IN_PYTORCH },
      { stdin = json.encode(given) }
    )
    assert.is_true(runs.distance(etude.tensor((json.decode(output))), layer(x, mask)) < 1e-5)
  end)
end)
