-- The names that a scene can use.
local api = require("fuzz.calls.api")
local dice = require("fuzz.calls.dice")
local etude = require("etude")
local native = require("etude.native")
local tables = require("etude.tables")

local props = {}

-- Steps that may break into any scene.
props.INTRUSIONS = {
  "etude.configure({ device = 'reference' })",
  "etude.configure({ threads = 2 })",
  "etude.configure({ eager = true })",
  "etude.scope()",
  "etude.no_grad()",
  "etude.autocast('bfloat16')",
  "etude.seed(5)",
  "etude.synchronize()",
  "collectgarbage()",
  "etude.trace(Meddling(), etude.ones({ 1, 2 }))",
  "etude.checkpoint(Meddling(), etude.ones({ 2 }):requires_grad()):sum():backward()",
  "x:to_('float64')",
  "x:requires_grad(false)",
  "x:zero_()",
  "net:to('bfloat16')",
  "net:requires_grad(false)",
  "net:zero_grad()",
  "rawset(net, 1, nn.Conv2d(1, 4, 3, { stride = 2 }))",
  "trainer:close()",
  "trainer:eval()",
  "trainer:predict(loader)",
  "trainer.state.optimizers[1]:step()",
  "trainer.state.optimizers[1]:bind(nn.Linear(2, 2))",
  "trainer.state.loss:backward()",
  "trainer.state:load_state_dict(trainer.state:state_dict())",
}

-- Those that set the scene, and are not under test.
props.PREPARATIONS = { any = true, write = true, drain = true, rawset = true }

-- Valid values for the options that some classes require.
-- stylua: ignore
local USUAL = {
  clipping_threshold = 0.5, clipping_type = "norm", dataloader_label = "eval", gamma = 0.5,
  ghost_batch_size = 2, lr = 0.01, max_sequence_length = 8, milestones = { "1ba" },
  min_channels = 1, monitor = "accuracy", power = 2, step_size = "1ba", t_0 = "2ba",
  t_warmup = "1ba", target_layer_name = "ResNetBottleneck", threshold = 0.9,
}

local function any(namespace)
  return namespace[dice.pick(api.fields_of(namespace))]
end

local function usual_options(class)
  local options = {}
  for _, name in ipairs(api.choices_in(select(2, pcall(class, { [api.UNKNOWN_NAME] = true })))) do
    local declared = (class.schema or {})[name]
    options[name] = (not declared or declared.accept(USUAL[name])) and USUAL[name] or nil
  end
  return options
end

local function write(name, text)
  local file <close> = assert(io.open(name, "wb"))
  assert(file:write(text))
  return name
end

local function idx_file(name, sizes)
  local bytes = etude.randint(0, 3, sizes):flatten():totable()
  local header = string.pack(">BBBB" .. ("I4"):rep(#sizes), 0, 0, 8, #sizes, table.unpack(sizes))
  return write(name, header .. string.char(table.unpack(bytes)))
end

local function drain(...)
  local next_item, state, control, closing = ...
  local count = 0
  for _ in next_item, state, control, closing do
    count = count + 1
    if count == 20 then
      break
    end
  end
end

local function meddling_props(meddle)
  local Meddling, listener = etude.nn.module("Meddling"), {}
  local function pass(value)
    meddle(value)
    return value
  end
  function Meddling:forward(x)
    meddle(self, x)
    return x
  end
  for _, event in ipairs(native.event_names()) do
    listener[event] = function(_, state, logger)
      meddle(state, state, logger)
    end
  end
  return { meddle = meddle, pass = pass, Meddling = Meddling, meddler = listener }
end

-- stylua: ignore
local FIXED = {
  etude = etude, nn = etude.nn, data = etude.data, T = etude.data.transforms, models = etude.models,
  any = any, usual_options = usual_options, write = write, idx_file = idx_file, drain = drain,
  pick = dice.pick, collectgarbage = collectgarbage, rawset = rawset,
  tostring = tostring,
}

function props.new(meddle)
  return tables.merge(FIXED, meddling_props(meddle))
end

return props
