-- What one seed does.
local Stage = require("fuzz.calls.stage")
local api = require("fuzz.calls.api")
local caller = require("fuzz.calls.caller")
local dice = require("fuzz.calls.dice")
local etude = require("etude")
local inputs = require("lua.tensor.operators.inputs")
local rows = require("lua.tensor.operators.rows")
local scenes = require("fuzz.calls.scenes")
local tables = require("etude.tables")

local SCENE_NAMES = tables.sorted_keys(scenes)
local FUNCTIONS_EACH, OPERATORS_EACH, DEEDS_AFTERWARDS = 8, 4, 12

local function choose_steps(scene)
  local choices, steps = {}, {}
  for line in scene:gsub("\n   +", " "):gmatch("  ([^\n]+)") do
    if line:sub(1, 1) ~= "|" then
      table.insert(choices, {})
    end
    table.insert(choices[#choices], (line:gsub("^| ", "")))
  end
  for index, alternatives in ipairs(choices) do
    steps[index] = dice.pick(alternatives)
  end
  return steps
end

local function play_scene(seed)
  local name = SCENE_NAMES[seed % #SCENE_NAMES + 1]
  local stage = Stage.new(choose_steps(scenes[name]))
  local is_meddled = dice.one_in(2)
  local mutated = is_meddled and {} or { [dice.roll(#stage.steps)] = true }
  if is_meddled then
    stage:start_meddling()
  else
    mutated[dice.roll(#stage.steps)] = true
  end

  local is_whole = true
  for index, step in ipairs(stage.steps) do
    local succeeded, problem = stage:play(step, mutated[index])
    if is_whole and not succeeded then
      caller.note("stopped", ("%s: %s"):format(name, type(problem) == "string" and problem or step))
    end
    is_whole = is_whole and succeeded
  end
  if is_whole then
    caller.note("finished", name)
  end
  return stage
end

-- A row of the table of operators is a scene too, if it ends in a call.
local function play_operator()
  local row = dice.pick(rows)
  local step = row[2]:find("^[%w_.]+[:.][%w_]+%b()$") and row[2] or "pass(" .. row[2] .. ")"
  local stage = Stage.new({ "y = " .. step, "y:sum():backward()" })
  for number, shape in ipairs(dice.pick(row.shapes)) do
    local input = inputs.describe(number, shape, (row.values or {})[number] or "real", "float32")
    local name = ("abcde"):sub(number, number)
    stage.variables[name] = inputs.build(input, dice.pick(tables.sorted_keys(inputs.LAYOUTS)))
    stage:hold(stage.variables[name])
  end
  stage:start_meddling()
  stage:play(stage.steps[1], true)
  stage:play(stage.steps[2])
  stage:misbehave()
  stage:clear()
end

local function check_engine()
  caller.note("step", "a known computation")
  local x = etude.tensor({ 1.0, 2.0, 3.0 }):requires_grad()
  local total = (x * x):sum()
  total:backward()
  assert(total:item() == 14 and x.grad:sum():item() == 12, "the engine computes wrongly")
end

return function(seed)
  dice.seed(seed)
  etude.seed(seed)
  local stage = play_scene(seed)
  for _ = 1, DEEDS_AFTERWARDS do
    stage:use(dice.pick(stage.things) or {})
    if dice.one_in(3) then
      stage:misbehave()
    end
  end
  -- In turn, so that a few dozen seeds reach them all.
  for turn = seed * FUNCTIONS_EACH, (seed + 1) * FUNCTIONS_EACH - 1 do
    stage:call_function(api.functions[turn % #api.functions + 1])
  end
  stage:clear()
  for _ = 1, OPERATORS_EACH do
    play_operator()
  end
  check_engine()
end
