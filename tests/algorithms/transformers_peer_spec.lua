local command = require("support.command")
local etude = require("etude")
local suite = require("support.suite")
local tablex = require("pl.tablex")
local transformers = require("algorithms.transformers")
local algorithms, functional, nn = etude.algorithms, etude.functional, etude.nn
local distance, tensor = transformers.distance, etude.tensor

local answers

local function composer()
  if not answers then
    local script = suite.root .. "/tests/algorithms/transformers_peer.py"
    local stdout = command.output_of({ suite.composer_python, script })
    answers = require("dkjson").decode(stdout)
  end
  return answers
end

local function tensors_of(lists)
  return tablex.map(tensor, lists)
end

local function lists_of(batch)
  return { input_ids = batch.input_ids:totable(), attention_mask = batch.attention_mask:totable() }
end

describe("the methods for transformers, beside Composer's:", function()
  suite.it_with_peers("Alibi attends and folds alike", function()
    local peer = tensors_of(composer().attention)
    local gpt = transformers.gpt({ n_head = 12 }):eval()
    local bert = transformers.bert({ num_attention_heads = 12 }):eval()
    local method = algorithms.Alibi({ max_sequence_length = 16 })
    method:init({ model = gpt })
    method:init({ model = bert })
    local layers =
      { gpt = gpt.h[1].attn.attend, bert = bert.bert.encoder.layer[1].attention.self.attend }
    for family, attend in pairs(layers) do
      assert.is_near(0, distance(peer[family], attend(peer.query, peer.key, peer.value)), 1e-5)
    end
    local batches = composer().batches
    assert.are.same(batches.folded, lists_of(method:fold(tensors_of(batches.given))))
  end)

  suite.it_with_peers("SeqLengthWarmup cuts alike, at the same steps", function()
    local batches = composer().batches
    for name, options in pairs({
      truncated = {},
      preserved = { preserve_end_of_sequence = true },
      refolded = { truncate = false },
    }) do
      local cut = functional.set_batch_sequence_length(tensors_of(batches.given), 7, options)
      assert.are.same(batches[name], lists_of(cut), name)
    end

    local settings = { duration = 0.7, min_seq_length = 2, max_seq_length = 16, step_size = 3 }
    local methods, columns = { algorithms.SeqLengthWarmup(settings) }, transformers.tokens(1, 16)
    local seen =
      transformers.batches(transformers.gpt(), columns, methods, { max_duration = "30ba" })
    local lengths = tablex.imap(function(batch)
      return batch.input:size(2)
    end, seen)
    assert.are.same(composer().lengths, lengths)
  end)

  suite.it_with_peers("GatedLinearUnits has the same values and gradient", function()
    local peer, model = composer().gated, transformers.bert():eval()
    local biases = { gated_layer_bias = true, non_gated_layer_bias = true }
    functional.apply_gated_linear_units(model, biases)
    local layer = model.bert.encoder.layer[1]
    for name, module in pairs({
      gated_layer = layer.intermediate.dense,
      non_gated_layer = layer.intermediate.non_gated,
      wo = layer.output.dense,
      layernorm = layer.output.LayerNorm,
    }) do
      local weight, bias = peer.weights[name .. ".weight"], peer.weights[name .. ".bias"]
      module:load_state_dict(tensors_of({ weight = weight, bias = bias }))
    end
    local x = tensor(peer.x):requires_grad()
    local y = layer.output(layer.intermediate(x), x)
    local loss = (y * tensor(peer.dy)):sum()
    loss:backward()
    assert.is_near(0, distance(tensor(peer.y), y), 1e-5)
    assert.is_near(0, distance(tensor(peer.dx), x.grad), 1e-5)
  end)

  suite.it_with_peers("the low-precision norms agree within bfloat16's rounding", function()
    for name, norm in pairs({ layernorm = nn.LayerNorm(8), groupnorm = nn.GroupNorm(2, 8) }) do
      local peer, model = composer()[name], nn.Sequential({ norm })
      norm:load_state_dict(tensors_of(peer.weights))
      functional["apply_low_precision_" .. name](model)
      local y = etude.autocast("bfloat16", model, tensor(peer.x))
      assert.are.equal(peer.dtype, "torch." .. y:dtype())
      assert.is_near(0, distance(tensor(peer.y), y), 2 ^ -6)
    end
  end)

  suite.it_with_peers("GyroDropout changes its masks at the same steps and rows", function()
    etude.seed(0)
    local model, steps = nn.Sequential({ nn.Dropout() }), {}
    local settings = { iters_per_epoch = 10, max_epoch = 5, p = 0.2, sigma = 16, tau = 4 }
    functional.apply_gyro_dropout(model, settings)
    for step = 1, 50 do
      steps[step] = model(etude.ones({ 8, 64 }))
    end
    local function pattern_of(y)
      local pairs_of_rows = y:reshape({ 50, 4, 2, 64 })
      return {
        changes = y:narrow(1, 2, 49):ne(y:narrow(1, 1, 49)):flatten(2):any(2):totable(),
        within_pairs = distance(pairs_of_rows:select(3, 1), pairs_of_rows:select(3, 2)),
        values = { y:min():item(), y:max():item() },
      }
    end
    assert.are.same(pattern_of(tensor(composer().gyro)), pattern_of(etude.stack(steps)))
  end)
end)
