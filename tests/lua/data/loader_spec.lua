local etude = require("etude")
local native = require("etude.native")
local data = etude.data

local function counting(size)
  local numbers = {}
  for i = 1, size do
    numbers[i] = i
  end
  return numbers, data.tensors({ input = etude.tensor(numbers) })
end

local function visit(loader, start)
  local seen, sizes = {}, {}
  for batch in loader:batches(start) do
    local rows = batch.input:totable()
    table.move(rows, 1, #rows, #seen + 1, seen)
    sizes[#sizes + 1] = #rows
  end
  return seen, sizes
end

describe("data.Loader", function()
  before_each(function()
    native.set_seed(0)
  end)

  it("keeps the order, and ends with a short batch", function()
    local numbers, dataset = counting(7)
    local loader = data.Loader(dataset, { batch_size = 3 })
    assert.are.same({ numbers, { 3, 3, 1 } }, { visit(loader) })
    assert.are.equal(3, #loader)
    assert.are.equal(dataset, loader.dataset)
    assert.are.equal(3, loader.batch_size)
  end)

  it("can drop the short batch", function()
    local loader = data.Loader(select(2, counting(7)), { batch_size = 3, drop_last = true })
    assert.are.same({ { 1, 2, 3, 4, 5, 6 }, { 3, 3 } }, { visit(loader) })
    assert.are.equal(2, #loader)
  end)

  it("has no batches for no samples", function()
    local loader = data.Loader(select(2, counting(0)), { batch_size = 3, shuffle = true })
    assert.are.equal(0, #loader)
    assert.are.same({}, (visit(loader)))
  end)

  it("shuffles by seed and epoch alone", function()
    local numbers, dataset = counting(50)
    local loader = data.Loader(dataset, { batch_size = 8, shuffle = true })
    local other = data.Loader(dataset, { batch_size = 5, shuffle = true })
    local first, second = visit(loader), visit(loader)
    assert.are_not.same(first, second)
    assert.are.same(second, (visit(other, { epoch = 1 })))
    assert.are.same(first, (visit(other)))
    native.set_seed(1)
    assert.are_not.same(first, (visit(loader, { epoch = 0 })))
    table.sort(first)
    assert.are.same(numbers, first)
  end)

  it("enters an epoch at any batch", function()
    local loader = data.Loader(select(2, counting(10)), { batch_size = 4, shuffle = true })
    local whole = visit(loader, { epoch = 3 })
    assert.are.same({ table.unpack(whole, 5) }, (visit(loader, { epoch = 3, first_batch = 1 })))
    assert.are.same({}, (visit(loader, { epoch = 3, first_batch = 3 })))
  end)

  it("refuses bad arguments at the user's line", function()
    local _, dataset = counting(4)
    local loader = data.Loader(dataset, { batch_size = 2 })
    local function refused(cause, call, ...)
      local arguments = { ... }
      assert.error_matches(function()
        call(table.unpack(arguments))
      end, cause)
      assert.matches("^[^:]*loader_spec.lua:%d+:", select(2, pcall(call, ...)))
    end
    refused("did you mean 'shuffle'", data.Loader, dataset, { batch_size = 2, shufle = true })
    refused("needs batch_size", data.Loader, dataset)
    refused("batch_size must be an integer, at least 1", data.Loader, dataset, { batch_size = 0 })
    refused("needs a data set", data.Loader, etude.zeros({ 2 }), { batch_size = 1 })
    refused("has no length", data.Loader, { get = print }, { batch_size = 1 })
    refused("did you mean 'epoch'", loader.batches, loader, { epoc = 1 })
    refused("epoch must be an integer", loader.batches, loader, { epoch = -1 })
    refused("only 2 batches", loader.batches, loader, { first_batch = 3 })
  end)
end)

describe("data.tensors", function()
  it("keeps the rows of its fields together", function()
    local dataset = data.tensors({
      pair = etude.tensor({ { 1, -1 }, { 2, -2 }, { 3, -3 } }, "float32"),
      id = etude.tensor({ 1, 2, 3 }),
    })
    assert.are.equal(3, #dataset)
    assert.are.same({ 2, -2 }, dataset:get(2).pair:totable())
    assert.are.equal(3, dataset:get(-1).id:item())
    local rows = 0
    for batch in data.Loader(dataset, { batch_size = 2, shuffle = true }):batches() do
      for row, id in ipairs(batch.id:totable()) do
        assert.are.same({ id, -id }, batch.pair:totable()[row])
        rows = rows + 1
      end
    end
    assert.are.equal(3, rows)
  end)

  it("hands out detached copies", function()
    local x = etude.tensor({ { 1 }, { 2 } }, "float32"):requires_grad()
    local dataset = data.tensors({ input = x })
    for _, shuffle in ipairs({ false, true }) do
      for batch in data.Loader(dataset, { batch_size = 2, shuffle = shuffle }):batches() do
        assert.is_false(batch.input:needs_grad())
        batch.input:mul_(0)
      end
    end
    dataset:get(1).input:mul_(0)
    assert.are.same({ { 1 }, { 2 } }, x:totable())
  end)

  it("is asked for each sample once its get is replaced", function()
    local _, dataset = counting(2)
    function dataset.get(_, i)
      return { input = 10 * i }
    end
    assert.are.same({ 10, 20 }, (visit(data.Loader(dataset, { batch_size = 2 }))))
  end)

  it("says what is wrong with its fields", function()
    assert.error_matches(function()
      data.tensors({ input = etude.zeros({ 3, 2 }), target = etude.zeros({ 4 }) })
    end, "input is float32%[3, 2%] but target is float32%[4%]")
    assert.error_matches(function()
      data.tensors({ input = { 1, 2 } })
    end, "input must be a tensor")
    assert.error_matches(function()
      data.tensors({ etude.zeros({ 3 }) })
    end, "a name for each tensor")
    assert.error_matches(function()
      select(2, counting(2)):get(0)
    end, "no sample 0; they run from 1 to 2")
  end)

  it("says how to loop over it", function()
    local _, dataset = counting(4)
    local loader = data.Loader(dataset, { batch_size = 2 })
    for _, step in ipairs({ loader, (ipairs(loader)) }) do
      assert.error_matches(function()
        step(loader, 0)
      end, "for batch in loader:batches() do", 1, true)
    end
  end)
end)
