local etude = require("etude")
local optim = etude.optim

local Averaged = etude.optimizer("Averaged", { keep = etude.option.number({ default = 0.5 }) })

function Averaged.update(_, parameter, gradient, state, settings)
  state.steps = (state.steps or 0) + 1
  state.past =
    { mean = state.past and state.past.mean * settings.keep + gradient or gradient:clone() }
  parameter:sub_(state.past.mean * (settings.lr / state.steps))
end

local function new_parameters()
  local image = etude.arange(24):to("float32"):reshape(2, 3, 2, 2) / 7
  return {
    image = image:contiguous("channels_last"):requires_grad(),
    bias = etude.tensor({ 1.0, -2.0 }):requires_grad(),
  }
end

local function train(optimizer, first, last)
  local parameters = optimizer.target
  for step = first, last do
    optimizer:zero_grad()
    optimizer:scale_lr(1 / step)
    local loss = (parameters.image * step):sin():sum() + (parameters.bias ^ 2):sum()
    loss:backward()
    optimizer:step()
  end
  return { parameters.image:totable(), parameters.bias:totable() }
end

-- As a file would give it back: nothing shared, and every tensor row-major.
local function stored(value)
  if etude.is_tensor(value) then
    return etude.tensor(value:totable(), value:dtype())
  elseif type(value) ~= "table" then
    assert.is_truthy(({ number = true, string = true, boolean = true })[type(value)])
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = stored(item)
  end
  return copy
end

describe("an optimizer's state_dict", function()
  for _, case in ipairs({
    { optim.SGD, { momentum = 0.9, dampening = 0.3 } },
    { optim.DecoupledSGDW, { lr = 0.1, weight_decay = 1e-4 } },
    { optim.Adam, { amsgrad = true, groups = { { match = "bias", lr = 0.3 } } } },
    { optim.AdamW, {} },
    { optim.DecoupledAdamW, {} },
    { optim.RAdam, {} },
    { optim.RMSprop, { centered = true, momentum = 0.5 } },
    { Averaged, { lr = 0.1 } },
  }) do
    local Class, options = case[1], case[2]
    it("resumes " .. Class.class_name .. " to the bit", function()
      local first = Class(options):bind(new_parameters())
      train(first, 1, 4)
      local parameters = stored(first.target)
      parameters.image = parameters.image:contiguous("channels_last"):requires_grad()
      parameters.bias:requires_grad()

      local second = Class(options):bind(parameters)
      assert.are.same({}, second:load_state_dict(stored(first:state_dict())))
      assert.are.same(train(first, 5, 8), train(second, 5, 8))
    end)
  end

  it("hands out live tensors, but copies those that it loads", function()
    local first = optim.Adam():bind(new_parameters())
    local second = optim.Adam():bind(new_parameters())
    train(first, 1, 1)
    local saved = first:state_dict()
    second:load_state_dict(saved)
    train(first, 2, 3)
    assert.are.equal(3, saved.parameters.bias.state.step:item())
    assert.are.equal(1, second:state(second.target.bias).step:item())
  end)

  it("goes back to having no state", function()
    local optimizer = optim.Adam():bind(new_parameters())
    local fresh = optimizer:state_dict()
    train(optimizer, 1, 2)
    optimizer:load_state_dict(fresh)
    assert.are.same({}, optimizer:state(optimizer.target.bias))
  end)

  it("restores what the run changed, and applies and reports what the recipe changed", function()
    local first = optim.AdamW({ lr = 0.5 }):bind(new_parameters())
    first:scale_lr(0.25)
    first.param_groups[1].eps = 0.125
    first.param_groups[1].betas = { 0.1, 0.2 }

    local second = optim.AdamW({ lr = 2, betas = { 0.5, 0.75 } }):bind(new_parameters())
    assert.are.same({
      "AdamW: betas is now {0.5, 0.75}, as the recipe says; "
        .. "it was {0.9, 0.999} when the state was saved.",
      "AdamW: lr is now 2, as the recipe says; it was 0.5 when the state was saved.",
    }, second:load_state_dict(first:state_dict()))
    local group = second.param_groups[1]
    assert.are.same(
      { 2, 0.5, 0.125, { 0.5, 0.75 } },
      { group.initial_lr, group.lr, group.eps, group.betas }
    )

    local third = optim.AdamW({ lr = 2, betas = { 0.5, 0.75 } }):bind(new_parameters())
    assert.are.same({}, third:load_state_dict(second:state_dict()))
    assert.are.equal(0.5, third.param_groups[1].lr)
  end)

  for message, damage in pairs({
    ["is Adam, but the state is from 'SGD'"] = function(saved)
      saved.class = "SGD"
    end,
    ["has no parameter 'image'"] = function(saved)
      saved.parameters.image = nil
    end,
    ["'head' was saved"] = function(saved)
      saved.parameters.head = saved.parameters.bias
    end,
    ["'bias' has shape {2}, but was saved with {3}"] = function(saved)
      saved.parameters.bias.shape = { 3 }
    end,
    ["exp_avg in the state of 'image' must be a tensor of shape {2, 3, 2, 2}"] = function(saved)
      saved.parameters.image.state.exp_avg = etude.zeros({ 2 })
    end,
    ["the state of 'image' lacks exp_avg_sq"] = function(saved)
      saved.parameters.image.state.exp_avg_sq = nil
    end,
    ["has 0 rules in groups, but was saved with 1"] = function(saved)
      saved.groups[2] = saved.groups[1]
    end,
    ["eps must be a number"] = function(saved)
      saved.groups[1].settings.eps = -1
    end,
  }) do
    it("changes nothing when it says: " .. message, function()
      local first = optim.Adam():bind(new_parameters())
      train(first, 1, 2)
      local saved = first:state_dict()
      damage(saved)
      local second = optim.Adam():bind(new_parameters())
      assert.error_matches(function()
        second:load_state_dict(saved)
      end, message, 1, true)
      assert.are.same({}, second:state(second.target.bias))
      assert.are.equal(1e-3, second.param_groups[1].lr)
    end)
  end
end)
