local etude = require("etude")

local function loader_of(size, get, options)
  local dataset = setmetatable({
    get = function(_, i)
      return get(i)
    end,
  }, {
    __len = function()
      return size
    end,
  })
  return etude.data.Loader(dataset, options or { batch_size = size })
end

local function join(samples)
  local next_batch, state = loader_of(#samples, function(i)
    return samples[i]
  end):batches()
  return (next_batch(state))
end

local function expect(tensor, dtype, values)
  assert.are.equal(dtype, tensor:dtype())
  assert.are.same(values, tensor:totable())
end

describe("a data set written in Lua", function()
  it("has each kind of field joined", function()
    local batch = join({
      {
        tensor = etude.tensor({ 1, 2 }, "uint8"),
        id = 1,
        on = false,
        grid = { { 1 } },
        name = "a",
      },
      { tensor = etude.tensor({ 3, 4 }, "uint8"), id = 2, on = true, grid = { { 2 } }, name = "b" },
    })
    expect(batch.tensor, "uint8", { { 1, 2 }, { 3, 4 } })
    expect(batch.id, "int64", { 1, 2 })
    expect(batch.on, "bool", { false, true })
    expect(batch.grid, "int64", { { { 1 } }, { { 2 } } })
    assert.are.same({ "a", "b" }, batch.name)
  end)

  it("gives float32 where integers and floats mix", function()
    local batch = join({
      { number = 1, list = { 1, 2 }, tensor = etude.tensor({ 1 }) },
      { number = 0.5, list = { 3, 0.5 }, tensor = etude.tensor({ 0.5 }) },
    })
    expect(batch.number, "float32", { 1, 0.5 })
    expect(batch.list, "float32", { { 1, 2 }, { 3, 0.5 } })
    expect(batch.tensor, "float32", { { 1 }, { 0.5 } })
  end)

  it("may use its tables again, and cache the tensors that it returns", function()
    local sample, cached = { list = {} }, nil
    local loader = loader_of(2, function(i)
      cached = cached or etude.ones({ 1 })
      sample.list[1], sample.tensor = i, cached
      return sample
    end)
    for _ = 1, 2 do
      local batch = loader:batches()()
      expect(batch.list, "int64", { { 1 }, { 2 } })
      expect(batch.tensor, "float32", { { 1 }, { 1 } })
    end
  end)

  it("runs without gradients, in a scope", function()
    local weight, temporary = etude.ones({ 1 }):requires_grad(), nil
    local batch = loader_of(1, function()
      temporary = weight * 2
      return { input = temporary + 1, recording = etude.is_grad_enabled() }
    end):batches()()
    expect(batch.recording, "bool", { false })
    assert.is_false(batch.input:needs_grad())
    assert.error_matches(function()
      temporary:item()
    end, "keep")
  end)

  it("draws random numbers by epoch and sample alone", function()
    local function draws(options, start)
      local drawn = {}
      local loader = loader_of(6, function(i)
        return { id = i, noise = etude.randn({ 1 }) }
      end, options)
      for batch in loader:batches(start) do
        for row, id in ipairs(batch.id:totable()) do
          drawn[id] = batch.noise:totable()[row][1]
        end
      end
      return drawn
    end
    local plain = draws({ batch_size = 6 }, { epoch = 1 })
    assert.are_not.equal(plain[1], plain[2])
    assert.are.same(plain, draws({ batch_size = 4, shuffle = true }, { epoch = 1 }))
    assert.are_not.same(plain, draws({ batch_size = 6 }, { epoch = 2 }))
  end)

  it("is not asked for samples before the first batch", function()
    local asked = {}
    local loader = loader_of(5, function(i)
      asked[#asked + 1] = i
      return { id = i }
    end, { batch_size = 2 })
    for batch in loader:batches({ epoch = 0, first_batch = 1 }) do
      assert.is_nil(getmetatable(batch))
    end
    assert.are.same({ 3, 4, 5 }, asked)
  end)

  it("has its errors blamed on the sample", function()
    local next_batch = loader_of(3, function(i)
      return { id = i == 2 and error("torn") or i }
    end):batches()
    assert.error_matches(next_batch, "sample 2 failed: .*samples_spec.lua:%d+: torn")
    assert.is_true(etude.is_grad_enabled())
  end)

  it("has each mismatch blamed on the sample", function()
    local function refused(first, second, cause)
      assert.error_matches(function()
        join({ first, second })
      end, cause, 1, true)
    end
    refused({ a = 1 }, 7, "sample 2 must be a table of fields")
    refused({ 1, 2 }, { 1, 2 }, "sample 1 needs a name for each field")
    refused({ a = 1 }, { a = 1, b = 2 }, "sample 2 has the fields a, b, but sample 1 has a")
    refused({ a = 1 }, { b = 2 }, "sample 2 has the fields b, but sample 1 has a")
    refused({ a = 1 }, { a = true }, "sample 2: 'a' is a boolean, but in sample 1 it is a number")
    refused({ a = 1 }, { a = "1" }, "sample 2: 'a' is neither a tensor nor numbers")
    refused({ a = { 1 } }, { a = { 1, 2 } }, "sample 2: 'a' is a list of numbers, [2]")
    refused(
      { a = { { 1 }, { 2 } } },
      { a = { { 1 }, {} } },
      "sample 2: the lists in 'a' are ragged"
    )
    refused(
      { a = etude.zeros({ 2 }) },
      { a = etude.zeros({ 3 }) },
      "sample 2: 'a' is a tensor, float32[3], but in sample 1 it is a tensor, float32[2]"
    )
  end)
end)
