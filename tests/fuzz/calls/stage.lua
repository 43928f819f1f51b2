-- Plays the steps of a scene, rightly or wrongly, and makes blind calls on what they have made.
local api = require("fuzz.calls.api")
local caller = require("fuzz.calls.caller")
local dice = require("fuzz.calls.dice")
local etude = require("etude")
local mutation = require("fuzz.calls.mutation")
local props = require("fuzz.calls.props")
local values = require("fuzz.calls.values")

local Stage = {}
Stage.__index = Stage

local MOST_MEDDLING = 30

-- A step is `names = callee(arguments)`, where the names may be left out.
local function parse(text)
  local names, call = text:match("^([%w_, ]+) = (.*)$")
  local callee, arguments = (call or text):match("^(.-)(%b())$")
  local object, method = callee:match("^(.*):([%w_]+)$")
  local source = ("local pack, _ENV = table.pack, ...; return %s, pack%s"):format(
    object or callee,
    arguments
  )
  return { text = text, names = names or "", method = method, evaluate = assert(load(source)) }
end

local parsed = setmetatable({}, {
  __index = function(self, text)
    self[text] = parse(text)
    return self[text]
  end,
})

function Stage.new(steps)
  local stage = setmetatable({ steps = steps, things = {}, meddling_left = 0 }, Stage)
  stage.variables = props.new(function(...)
    stage:meddle(...)
  end)
  return stage
end

function Stage:hold(value)
  local kind = type(value)
  if (kind == "table" or kind == "userdata" or kind == "function") and not api.names[value] then
    table.insert(self.things, value)
  end
end

-- A model of the default size is seconds of honest work.
local function is_large_model(name, options)
  if not name:find("^etude%.models%.") or options and type(options) ~= "table" then
    return false
  end
  local given = 0
  for key in next, options or {} do
    given = given + (type(key) == "string" and 1 or 0)
  end
  return given < 3 and not rawget(options or {}, api.UNKNOWN_NAME)
end

function Stage:call(name, callee, arguments)
  if is_large_model(name, arguments[1]) then
    caller.note("skipped", name)
    return nil
  end
  local results, problem = caller.call(name, callee, arguments)
  for index = 1, results and math.min(results.n, 4) or 0 do
    self:hold(results[index])
  end
  return results, problem
end

local function prepare(step, variables)
  local callee, arguments = step.evaluate(variables)
  if not step.method then
    return api.names[callee] or step.text:match("([%w_.]+)%("), callee, arguments
  end
  local metatable = debug.getmetatable(callee) or {}
  local owner = rawget(metatable, "class_name") or rawget(metatable, "__name") or "object"
  local with_self = table.pack(callee, table.unpack(arguments, 1, arguments.n))
  return ("%s:%s"):format(owner, step.method), callee[step.method], with_self
end

-- One of the variants that are accepted stands, so that the later steps meet its result.
function Stage:call_mutated(name, callee, arguments)
  local probe = mutation.with_option(arguments, api.UNKNOWN_NAME, true)
  local options, accepted = api.choices_in(select(2, self:call(name, callee, probe))), {}
  for _, variant in ipairs(mutation.variants(arguments, options)) do
    accepted[#accepted + 1] = self:call(name, callee, variant)
  end
  if #accepted > 0 then
    return dice.pick(accepted)
  end
  return self:call(name, callee, arguments)
end

-- Returns whether it succeeded, and if not, why.
function Stage:play(text, is_mutated)
  local step = parsed[text]
  caller.note("step", text)
  local is_ready, name, callee, arguments = pcall(prepare, step, self.variables)
  if not is_ready then
    return false, name
  end
  local call = is_mutated and not props.PREPARATIONS[name] and self.call_mutated or self.call
  local results, problem = call(self, name, callee, arguments)
  local position = 0
  for variable in step.names:gmatch(results and "[%w_]+" or "$^") do
    position = position + 1
    self.variables[variable] = results[position]
  end
  return results ~= nil, problem
end

function Stage:any_arguments(...)
  local arguments = table.pack(...)
  for _ = 1, dice.roll(4) - 1 do
    arguments.n = arguments.n + 1
    arguments[arguments.n] = dice.one_in(3) and dice.pick(self.things) or values.any()
  end
  return arguments
end

function Stage:call_function(target)
  local arguments = self:any_arguments()
  local _, problem = self:call(target.name, target.call, arguments)
  if problem and dice.one_in(4) then
    self:call_mutated(target.name, target.call, arguments)
  end
end

local function assign(object, name, value)
  object[name] = value
end

local function get(object, name)
  return object[name]
end

function Stage:use(object)
  local method = dice.pick(api.methods_of(object))
  if type(object) == "function" then
    self:call("result", object, self:any_arguments())
  elseif method and not dice.one_in(6) then
    local receiver = dice.one_in(8) and dice.pick(self.things) or object
    self:call(method.name, method.call, self:any_arguments(receiver))
  elseif dice.one_in(2) then
    self:call("get", get, table.pack(object, dice.pick(api.fields_of(object))))
  elseif type(object) == "userdata" or rawget(debug.getmetatable(object) or {}, "__newindex") then
    local value = dice.one_in(2) and dice.pick(self.things) or values.any()
    self:call("assign", assign, table.pack(object, dice.pick(api.fields_of(object)), value))
  end
end

function Stage:close(object)
  local name = dice.pick({ "__close", "__close", "__gc" })
  local closer = rawget(debug.getmetatable(object) or {}, name)
  if closer and not io.type(object) then
    self:call(name, closer, table.pack(object))
  end
end

local function step_in_coroutine(stage)
  local thread = coroutine.create(Stage.play)
  caller.watch(thread)
  coroutine.resume(thread, stage, dice.pick(stage.steps))
  stage.suspended = thread
end

-- stylua: ignore
local DEEDS = {
  function(stage) stage:play(dice.pick(stage.steps)) end,
  function(stage) stage:play(dice.pick(stage.steps)) end,
  function(stage) stage:play(dice.pick(stage.steps), true) end,
  function(stage, near) stage:use(near) end,
  function(stage, near) stage:use(near) end,
  function(stage, near) stage:close(near) end,
  function(stage) stage:call_function(dice.pick(api.functions)) end,
  function(stage) stage:play(dice.pick(props.INTRUSIONS)) end,
  function(stage) stage:play(dice.pick(props.INTRUSIONS)) end,
  function(stage) stage:play(dice.pick(props.INTRUSIONS)) end,
  function(stage) pcall(coroutine.resume, stage.suspended) end,
  function() pcall(coroutine.yield) end,
  step_in_coroutine,
}

-- Something out of order, as likely as not to one of the values given.
function Stage:misbehave(...)
  local near = dice.one_in(2) and dice.pick({ ... }) or dice.pick(self.things) or {}
  local is_object = type(near) == "table" or type(near) == "userdata"
  dice.pick(DEEDS)(self, is_object and near or dice.pick(self.things) or {})
end

-- The scene's callbacks, hooks and maps call it, so this happens in the midst of the library's work.
function Stage:meddle(...)
  if self.meddling_left > 0 and dice.one_in(self.patience) then
    self.meddling_left = self.meddling_left - 1
    self:misbehave(...)
    assert(not dice.one_in(12), "a planned failure")
  end
end

function Stage:start_meddling()
  self.meddling_left, self.patience = dice.roll(MOST_MEDDLING), dice.pick({ 1, 3, 10, 20 })
  values.on_touch = function()
    self:meddle()
  end
end

-- Ends what the round has left open, and puts the engine's settings back.
function Stage:clear()
  self.meddling_left = 0
  caller.note("step", "closing all that is left")
  for index = #self.things, 1, -1 do
    local thing = self.things[index]
    local closer = rawget(debug.getmetatable(thing) or {}, "__close")
    if closer and not io.type(thing) then
      pcall(closer, thing)
    end
  end
  self.things = {}
  pcall(etude.synchronize)
  etude.enable_grad()
  etude.autocast("float32")
  etude.deterministic_mode(false)
  local info = etude.info()
  if info.device ~= "cpu" or info.eager or info.threads ~= 1 then
    etude.configure({ device = "cpu", threads = 1, eager = false })
  end
end

return Stage
