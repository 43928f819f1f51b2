local Program = require("etude.program")
local cases = require("lua.serving.support.cases")
local etude = require("etude")
local native = require("etude.native")
local runs = require("support.runs")
local suite = require("support.suite")
local tables = require("etude.tables")

local nn = etude.nn

local function program_of(case)
  return etude.trace(case.model, case.options.example, { length = case.options.length })
end

local function assert_replay(list)
  for _, case in ipairs(list) do
    local program = program_of(case)
    for _, batch in ipairs(case.batches) do
      assert.is_nil(cases.mismatch(case.model:predict(batch), program(batch), 1e-5), case.name)
    end
  end
end

describe("a traced program", function()
  before_each(function()
    etude.seed(0)
  end)

  it("gives what each operator gives", function()
    assert_replay(cases.operators(false))
  end)

  it("follows sizes through arithmetic, to batches and lengths that it never saw", function()
    assert_replay(cases.sized())
  end)

  it("gives what each family and a user's own model give", function()
    assert_replay(cases.models(suite.long))
  end)

  it("is traced in eval mode, and leaves each module's mode as it was", function()
    local model = nn.Sequential({ nn.Dropout(0.9), nn.Dropout(0.9) })
    model[2]:eval()
    local program = etude.trace(model, etude.ones({ 1, 3 }))
    assert.are.same({ { 1, 1, 1 } }, program(etude.ones({ 1, 3 })):totable())
    assert.are.same({ true, false }, { model[1].training, model[2].training })
  end)

  it("names the field that does not fit", function()
    local program = etude.trace(cases.Own(), cases.own_batch(1, 3))
    local batch = cases.own_batch(2, 3)
    assert.error_matches(function()
      program({ input = batch.input })
    end, "needs a tensor in the batch's field 'extra'")
    assert.error_matches(function()
      program({ input = batch.input, extra = etude.ones({ 3, 8 }) })
    end, "field 'extra' to be float32[2, 8], but it is float32[3, 8]", nil, true)
  end)

  it("keeps a fixed width of integers fixed, with a warning", function()
    local model = nn.Sequential({ nn.Embedding(5, 2), nn.Flatten(), nn.Linear(6, 1) })
    local ids = etude.randint(0, 5, { 4, 3 })
    local warnings, program = runs.warnings(function()
      return etude.trace(model, ids)
    end)
    assert.matches("only inputs of length 3", warnings[1])
    assert.is_nil(cases.mismatch(model(ids), program(ids), 1e-6))
  end)

  for message, expression in pairs({
    ["cannot write in place"] = "x:clone():add_(1)",
    ["holds no random draws"] = "x + etude.rand_like(x)",
    ["traced"] = "x * x:sum():item()",
    ["not by sums and products alone"] = "x / math.sqrt(#x)",
    ["made by etude.tensor changes"] = "x * etude.tensor(#x)",
    ["must give tensors"] = "3",
    ["the output count must be a tensor"] = "{ x = x, count = 1 }",
  }) do
    it("is refused for " .. expression, function()
      local compute = assert(load("local etude, x = ...; return " .. expression))
      local model = cases.Function(function(batch)
        return compute(etude, batch.input)
      end)
      assert.error_matches(function()
        etude.trace(model, { input = etude.ones({ 1, 3 }) })
      end, message)
      assert.are.equal(2, etude.ones({ 2 }):sum():item())
    end)
  end
end)

describe("a damaged program", function()
  local ODD_VALUES = {
    0,
    1,
    2,
    3,
    7,
    -1,
    1 << 20,
    1 << 40,
    math.maxinteger,
    math.mininteger,
    0.5,
    false,
    "",
    { batch = -1 },
    { length = 1 },
    { both = math.maxinteger },
    { real = "nan" },
    { 0, 0 },
    { 1, 1, 1, 1, 1, 1, 1, 1 },
  }

  -- Each place in the description, and the values by the name of the field that has them.
  local function survey(holder, field, places, seen)
    for _, key in ipairs(tables.sorted_keys(holder)) do
      local kind = type(key) == "string" and key or field .. "[]"
      seen[kind] = seen[kind] or {}
      table.insert(seen[kind], tables.deep_copy(holder[key]))
      table.insert(places, { holder = holder, key = key, kind = kind })
      if type(holder[key]) == "table" then
        survey(holder[key], kind, places, seen)
      end
    end
    return places
  end

  local function pick(list)
    return list[etude.random.integer(1, #list)]
  end

  local function use(json, constants, batch)
    local _ <close> = etude.scope()
    local program = Program(json, constants)
    local opened, decoder = pcall(program.decoder, program, 4)
    if opened then
      local _ <close> = decoder
      decoder:append(1)
      decoder:next(1, 0, 1, 0)
      decoder:next(1, 0, 1, 0)
    end
    local outputs = program(batch)
    etude.synchronize()
    return outputs
  end

  it("runs or gives an error, whichever value is changed", function()
    etude.seed(1)
    local list, seen, subjects = cases.sized(), {}, {}
    table.move(cases.models(false), 1, 3, #list + 1, list)
    for _, case in ipairs(cases.operators(false)) do
      list[#list + 1] = case.name:find("^etude%.[%l_2]+%(a") and case or nil
    end
    for index, case in ipairs(list) do
      local program = program_of(case)
      local description = program:description()
      local places = survey(description, "", {}, seen)
      subjects[index] = { program.constants, description, places, case.batches[1] }
    end

    local outcomes = { [true] = 0, [false] = 0 }
    for _ = 1, suite.long and 100000 or 3000 do
      local constants, description, places, batch = table.unpack(pick(subjects))
      local place = pick(places)
      local before = place.holder[place.key]
      place.holder[place.key] = pick(pick({ ODD_VALUES, seen[place.kind] }))
      local ran = pcall(use, native.write_checkpoint_json(description), constants, batch)
      place.holder[place.key] = before
      outcomes[ran] = outcomes[ran] + 1
    end
    assert.is_true(outcomes[true] > 100 and outcomes[false] > 1000)
    assert.are.equal(2, etude.ones({ 2 }):sum():item())
  end)

  it("is refused with the reason", function()
    local program = etude.trace(nn.ReLU(), etude.ones({ 1, 2 }))
    for message, change in pairs({
      ["needs a newer Etude"] = { '"version": ?1', '"version":2' },
      ["the operator 'system', which this version of Etude lacks"] = { '"relu"', '"system"' },
      ["gives relu wrong arguments"] = { '"arguments": ?%[%s*"$input"', '"arguments":["%%9"' },
      ["has constants that are no list"] = { '"constants": ?{}', '"constants":7' },
      ["no sound type and shape"] = { "float32", "float33" },
    }) do
      assert.error_matches(function()
        Program((program.json:gsub(table.unpack(change))), {})
      end, message)
    end
  end)
end)
