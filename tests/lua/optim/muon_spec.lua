local command = require("support.command")
local etude = require("etude")
local json = require("dkjson")
local runs = require("support.runs")
local small_run = require("support.small_run")
local suite = require("support.suite")

local Muon, nn = etude.optim.Muon, etude.nn

-- The step that one gradient gives a weight of zeros, at a rate of 1.
local function first_step(gradient, options)
  local weight = etude.zeros_like(gradient):requires_grad()
  weight.grad = gradient
  Muon({ lr = 1, ns_dtype = (options or {}).ns_dtype }):bind({ weight }):step()
  return -weight:detach()
end

local function five_steps(value)
  for _ = 1, 5 do
    value = 3.4445 * value - 4.775 * value ^ 3 + 2.0315 * value ^ 5
  end
  return value
end

local function give_gradients(model)
  for _, parameter in ipairs(model:parameters()) do
    parameter.grad = etude.randn_like(parameter)
  end
end

local function names_under_muon(model, options)
  local optimizer, names = Muon(options):bind(model), {}
  give_gradients(model)
  optimizer:step()
  for name, parameter in model:named_parameters() do
    names[#names + 1] = optimizer:state(parameter).momentum_buffer and name or nil
  end
  return names
end

local function three_layers()
  return nn.Sequential({ nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 2) })
end

local function values_of(model, optimizer)
  local values = {}
  for name, parameter in model:named_parameters() do
    values[name] = parameter:totable()
    for field, tensor in pairs(optimizer:state(parameter)) do
      values[name .. "/" .. field] = tensor:totable()
    end
  end
  return values
end

describe("Muon", function()
  it("passes each singular value through the polynomial", function()
    local wide = etude.tensor({ { 0, 3, 0, 0 }, { -4, 0, 0, 0 } }, "float32")
    local expected = etude.tensor({ { 0, five_steps(0.6), 0, 0 }, { -five_steps(0.8), 0, 0, 0 } })
    assert.is_true(runs.distance(first_step(wide), expected) < 1e-5)
    assert.is_true(
      runs.distance(first_step(wide:t():clone():contiguous()), expected:t() * 2 ^ 0.5) < 1e-5
    )
    assert.is_true(
      runs.distance(first_step(wide:narrow(2, 1, 2):clone()), expected:narrow(2, 1, 2)) < 1e-5
    )
  end)

  it("stays near float64 on gradients of low rank, where the Gram matrix is singular", function()
    etude.seed(1)
    for _, rank in ipairs({ 1, 4, 64 }) do
      local gradient = etude.randn({ 64, rank }):matmul(etude.randn({ rank, 256 }))
      local exact = first_step(gradient:double())
      local off = ((first_step(gradient) - exact):norm() / exact:norm()):item()
      assert.is_true(off < 5e-3, ("rank %d is off by %g"):format(rank, off))
    end
  end)

  it("stays put on a gradient of zeros", function()
    assert.are.equal(0, first_step(etude.zeros({ 2, 5 })):abs():max():item())
  end)

  it("iterates in bfloat16 only when asked, or under amp_bf16", function()
    local function trained(precision, ns_dtype)
      local optimizers = Muon({ lr = 0.02, ns_dtype = ns_dtype })
      local _, weights = small_run.warnings_of(function()
        return small_run.fit(nil, { optimizers = optimizers, precision = precision })
      end)
      return weights
    end
    assert.are.same(trained("fp32", "float32"), trained("fp32"))
    assert.are_not.same(trained("fp32", "bfloat16"), trained("fp32"))
    assert.are.same(trained("amp_bf16", "bfloat16"), trained("amp_bf16"))

    local gradient = etude.randn({ 4, 8 })
    assert.are.equal(
      0,
      runs.distance(first_step(gradient), etude.autocast("bfloat16", first_step, gradient))
    )
  end)

  it("leaves vectors, embeddings, depthwise filters and the head to AdamW", function()
    local model = nn.Sequential({
      nn.Embedding(5, 4),
      nn.Conv2d(4, 4, 3, { groups = 4 }),
      nn.Conv2d(4, 4, 3),
      nn.Linear(4, 4),
      nn.Linear(4, 3),
    })
    model[1].pos_embed = nn.Parameter(etude.zeros({ 6, 4 }))
    assert.are.same({ "2.weight", "3.weight" }, names_under_muon(model))

    local groups = { { match = "^2", use_muon = false }, { match = "^4", use_muon = true } }
    assert.are.same({ "3.weight", "4.weight" }, names_under_muon(model, { groups = groups }))
  end)

  it("takes no last block for the head", function()
    local tied = nn.Sequential({ nn.Embedding(5, 4), nn.Linear(4, 3), nn.Linear(4, 5) })
    tied[3].weight = tied[1].weight
    assert.are.same({ "1.weight" }, names_under_muon(tied))
    local headless = nn.Sequential({ nn.Embedding(5, 4), nn.Linear(4, 4), nn.Linear(4, 4) })
    assert.are.same({ "1.weight", "2.weight" }, names_under_muon(headless))
  end)

  it("refuses a rate that could have no effect", function()
    assert.error_matches(function()
      Muon({ groups = { { match = "bias", lr = 0.5 } } }):bind(three_layers())
    end, "rule 1 of groups sets lr, but all that it matches takes AdamW")
    assert.error_matches(function()
      Muon({ lr = 0 })
    end, "lr must start above 0")
  end)

  it("changes nothing if a matrix's or a vector's gradient is not finite", function()
    for _, field in ipairs({ "weight", "bias" }) do
      local model = three_layers()
      local optimizer = Muon():bind(model)
      give_gradients(model)
      optimizer:step()
      local before = values_of(model, optimizer)
      model[2][field].grad:fill_(math.huge)
      assert.error_matches(function()
        optimizer:step()
      end, "'1." .. field .. "'")
      assert.are.same(before, values_of(model, optimizer))
    end
  end)

  it("leaves a frozen matrix and its momentum alone", function()
    local model = three_layers()
    local optimizer = Muon():bind(model)
    give_gradients(model)
    optimizer:step()
    local before = values_of(model, optimizer)
    model[1]:requires_grad(false)
    optimizer:step()
    local after = values_of(model, optimizer)
    assert.are.same(before["0.weight"], after["0.weight"])
    assert.are.same(before["0.weight/momentum_buffer"], after["0.weight/momentum_buffer"])
    assert.are_not.same(before["1.weight"], after["1.weight"])
  end)

  it("follows surgery, and keeps the momentum of the matrices that stay", function()
    local model = three_layers()
    local optimizer = Muon():bind(model)
    give_gradients(model)
    optimizer:step()
    local momentum, old_head = optimizer:state(model[1].weight).momentum_buffer:totable(), model[3]
    etude.surgery.replace(model, {
      [nn.Linear] = function(layer)
        return layer == old_head and nn.Sequential({ layer, nn.Linear(2, 3) }) or nil
      end,
    })
    assert.are.same(momentum, optimizer:state(model[1].weight).momentum_buffer:totable())
    assert.are.same({}, optimizer:state(old_head.weight))
    give_gradients(model)
    optimizer:step()
    assert.is_not_nil(optimizer:state(old_head.weight).momentum_buffer)
    assert.is_not_nil(optimizer:state(model[3][2].weight).exp_avg)
  end)

  it("resumes a scheduled run with convolutions bit for bit", function()
    local function options()
      etude.seed(0)
      local samples = { input = etude.randn({ 32, 2, 4, 4 }), target = etude.randint(0, 3, { 32 }) }
      local layers = { nn.Conv2d(2, 6, 3), nn.Conv2d(6, 6, 1), nn.Conv2d(6, 6, 1), nn.Flatten() }
      layers[#layers + 1] = nn.Linear(24, 3)
      return {
        model = etude.Classifier(nn.Sequential(layers)),
        train_dataloader = etude.data.Loader(etude.data.tensors(samples), { batch_size = 8 }),
        optimizers = Muon({ lr = 0.03, adamw_lr = 0.007 }),
        schedulers = etude.schedulers.CosineAnnealing(),
        save_interval = "3ba",
        autoresume = true,
      }
    end
    local whole <close> = command.temporary_folder()
    local broken <close> = command.temporary_folder()
    small_run.crash_after(4, broken.path, options())
    assert.are.same(small_run.fit(whole.path, options()), small_run.fit(broken.path, options()))
  end)

  it("refuses a state that was saved under another use_muon", function()
    local model = three_layers()
    local optimizer = Muon():bind(model)
    give_gradients(model)
    optimizer:step()
    local other = Muon({ groups = { { match = "^0", use_muon = false } } }):bind(model)
    assert.error_matches(function()
      other:load_state_dict(optimizer:state_dict())
    end, "'0.weight' was saved under another use_muon")
  end)

  suite.it_with_peers("ends where PyTorch's Muon and AdamW do", function()
    local shapes = { { 6, 6 }, { 4, 12 }, { 12, 5 }, { 4, 12 }, { 5, 3, 2, 3 }, { 4 } }
    local function random_values()
      local values = {}
      for index, shape in ipairs(shapes) do
        values[index] = etude.randn(shape):totable()
      end
      return values
    end
    etude.seed(3)
    local problem = { weights = random_values(), steps = {} }
    for step = 1, 12 do
      problem.steps[step] = { multiplier = 1 - step / 20, gradients = random_values() }
    end
    local trials = {
      { ns_dtype = "float32" },
      { ns_dtype = "float32", lr = 0.05, adamw_lr = 0.01, momentum = 0.8, nesterov = false },
      { ns_dtype = "float32", lr = 0.05, weight_decay = 0.5, adjust_lr_fn = "match_rms_adamw" },
      { ns_dtype = "float32", lr = 0.05, ns_steps = 12, ns_coefficients = { 2, -1.5, 0.5 } },
      { ns_dtype = "float32", lr = 0.05, ns_steps = 2, eps = 10 },
      { ns_dtype = "bfloat16", lr = 0.05 },
    }
    local stdout = command.output_of(
      { suite.torch_python, suite.root .. "/tests/lua/optim/muon_peer.py" },
      { stdin = json.encode({ problem = problem, trials = trials }) }
    )

    local answers = json.decode(stdout)
    for number, options in ipairs(trials) do
      local expected, weights = answers[number], {}
      for index, values in ipairs(problem.weights) do
        weights[index] = etude.tensor(values):requires_grad()
      end
      local optimizer = Muon(options):bind(weights)
      for _, step in ipairs(problem.steps) do
        for index, weight in ipairs(weights) do
          weight.grad = etude.tensor(step.gradients[index])
        end
        optimizer:scale_lr(step.multiplier)
        optimizer:step()
      end
      for index, weight in ipairs(weights) do
        local off = runs.distance(weight, etude.tensor(expected[index]))
        local message = ("%s is off by %g"):format(json.encode(options), off)
        assert.is_true(off < (options.ns_dtype == "float32" and 1e-5 or 1e-2), message)
      end
    end
  end)
end)
