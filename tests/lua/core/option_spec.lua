local errors = require("etude.errors")
local etude = require("etude")
local option = etude.option

local function refusal(...)
  local ok, message = pcall(...)
  assert.is_false(ok)
  return (message:gsub("^.-:%d+: ", ""))
end

describe("etude.option", function()
  local SCHEMA = {
    rate = option.number({ default = 0.5, above = 0, max = 1 }),
    count = option.integer({ min = 1 }),
    shuffle = option.boolean({ default = true }),
    mode = option.choice({ choices = { "min", "max" }, default = "min" }),
  }

  it("checks each item of a list, and copies it", function()
    local widths, given = option.list_of(option.integer({ min = 1 })), { 4, 8 }
    assert.are.same(given, widths.accept(given))
    assert.are_not.equal(given, widths.accept(given))
    for _, wrong in ipairs({ {}, { 4, 0 }, { 4, size = 8 }, 4 }) do
      assert.is_nil(widths.accept(wrong))
    end
    assert.are.same({}, option.strings().accept({}))
    assert.is_nil(option.strings().accept({ "a", 1 }))
  end)

  it("fills in defaults, and leaves the user's table alone", function()
    local given = { shuffle = false, count = 4 / 2 }
    local resolved = option.resolve("Thing", SCHEMA, given)
    assert.are.same({ rate = 0.5, count = 2, shuffle = false, mode = "min" }, resolved)
    assert.are.equal("integer", math.type(resolved.count))
    assert.is_nil(given.rate)
    assert.is_nil(option.resolve("Thing", SCHEMA).count)
  end)

  it("includes min and max, but not above and below", function()
    assert.are.equal(1, option.resolve("Thing", SCHEMA, { rate = 1 }).rate)
    assert.are.equal(1, option.resolve("Thing", SCHEMA, { count = 1 }).count)
    assert.is_nil(option.number({ below = 1 }).accept(1))
    assert.is_nil(option.number({ above = 1 }).accept(1))
  end)

  it("takes only finite numbers as numbers", function()
    for _, value in ipairs({ 0 / 0, math.huge, -math.huge, "1", true }) do
      assert.is_nil(option.number().accept(value))
    end
  end)

  for expected, given in pairs({
    ["Thing: rate must be a number, above 0 and at most 1, but is 0"] = { rate = 0 },
    ["Thing: count must be an integer, at least 1, but is 1.5"] = { count = 1.5 },
    ["Thing: shuffle must be true or false, but is 'no'"] = { shuffle = "no" },
    ["Thing: mode must be one of 'min', 'max', but is a function"] = { mode = math.max },
    ["Thing: rate must be a number, above 0 and at most 1, but is a table"] = { rate = etude.nn },
    ["Thing has no option 'shufle'; did you mean 'shuffle'?"] = { shufle = true },
    ["Thing has no option 1; the choices are count, mode, rate, shuffle"] = { 0.5 },
    ["Thing takes its options in a table, but got 0.5"] = 0.5,
  }) do
    it("says: " .. expected, function()
      assert.are.equal(expected, refusal(option.resolve, "Thing", SCHEMA, given))
    end)
  end

  it("demands what is required", function()
    local schema = { path = option.string({ required = true }) }
    assert.are.equal("Thing needs path: a string", refusal(option.resolve, "Thing", schema, {}))
  end)

  it("checks the declaration itself", function()
    assert.matches("did you mean 'default'", refusal(option.number, { defualt = 1 }))
    assert.matches("the default must be a number", refusal(option.number, { default = "1" }))
  end)

  it("tells lists from other tables", function()
    assert.are.same({ 1, 2 }, option.list().accept({ 1, 2 }))
    assert.is_nil(option.list().accept({ 1, nil, 3 }))
    assert.is_nil(option.list().accept({ a = 1 }))
  end)

  it("lets a kind of one's own convert the value", function()
    local schema = { port = option.custom("digits", tonumber, { default = "80" }) }
    assert.are.same({ port = 80 }, option.resolve("Thing", schema))
  end)
end)

describe("suggestions", function()
  it("count a swap of neighbours as one edit", function()
    assert.are.equal(3, errors.edit_distance("kitten", "sitting"))
    assert.are.equal(1, errors.edit_distance("sdt", "std"))
    assert.are.equal(2, errors.edit_distance("", "lr"))
  end)

  it("offer the nearest name, whatever the case, and nothing far off", function()
    local known = { "batch_size", "lr", "momentum" }
    assert.are.equal("batch_size", errors.suggest("batchSize", known))
    assert.are.equal("lr", errors.suggest("LR", known))
    assert.is_nil(errors.suggest("nesterov", known))
  end)

  it("cover the members that load on first use", function()
    local function member(holder, name)
      return holder[name]
    end
    assert.matches("did you mean 'Trainer'", refusal(member, etude, "trainer"))
    assert.matches("did you mean 'zeros'", refusal(member, etude, "zeroes"))
    assert.matches("did you mean 'CutMix'", refusal(member, etude.algorithms, "cutmix"))
    assert.matches("did you mean 'mnist'", refusal(member, etude.models, "MNIST"))
  end)
end)

describe("an unknown name", function()
  it("is reported among choices that are no strings", function()
    assert.error_matches(function()
      etude.batch_field({ "first", label = 1 }, "target")
    end, "the batch has no field 'target'; the choices are 1, label")
  end)
end)
