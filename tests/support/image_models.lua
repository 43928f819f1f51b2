-- What the specs of the image models ask of every family.
local assert = require("luassert")
local etude = require("etude")

local image_models = {}

-- Random images, each with a class of its own.
function image_models.labelled(count, channels, side)
  return { input = etude.randn({ count, channels, side, side }), target = etude.arange(count) }
end

-- Random images of two classes, which are split across in one and down in the other.
function image_models.masked(channels, side)
  local half = etude.arange(side):ge(side // 2):long():expand({ side, side })
  return {
    input = etude.randn({ 2, channels, side, side }),
    target = etude.stack({ half, half:t() }),
  }
end

-- Trains on one batch, and expects the loss to fall below a tenth of the first.
function image_models.assert_overfits(model, batch, options)
  local losses, recorder = {}, {}
  function recorder:batch_end(state)
    table.insert(losses, state.loss:item())
    if losses[#losses] < 0.1 * losses[1] then
      state:stop_training()
    end
  end
  local rows = etude.data.tensors(batch)
  local trainer = etude.Trainer({
    model = model,
    train_dataloader = etude.data.Loader(rows, { batch_size = #batch.input }),
    optimizers = etude.optim.Adam({ lr = options.lr }),
    max_duration = (options.steps or 60) .. "ba",
    callbacks = { recorder },
    progress_bar = false,
  })
  trainer:fit()
  assert.is_true(losses[#losses] < 0.1 * losses[1], table.concat(losses, " "))
end

-- A step in bfloat16 gives nearly float32's loss, and each parameter a float32 gradient.
function image_models.assert_autocasts(model, batch)
  local function loss_of_batch()
    return model:loss(model(batch), batch)
  end
  local exact = etude.with_random_key(1, loss_of_batch):item()
  local loss = etude.with_random_key(1, etude.autocast, "bfloat16", loss_of_batch)
  loss:backward()
  assert.are_not.equal(exact, loss:item())
  assert.is_near(exact, loss:item(), 0.1 * exact)
  for name, parameter in model:named_parameters() do
    assert.are.equal("float32", parameter.grad:dtype(), name)
    assert.is_true(parameter.grad:isfinite():all():item(), name)
  end
end

-- The family and the options, sent through JSON, make a model that takes the same weights.
function image_models.assert_rebuilds(model)
  local json = require("dkjson")
  local options = json.decode(json.encode(model.options), 1, nil, nil) -- without metatables
  local copy = etude.models[model.family](options)
  copy:load_state_dict(model:state_dict())
  assert.are.same(model.options, copy.options)
end

return image_models
