local command = require("support.command")
local etude = require("etude")
local option = etude.option

local SCHEMA = {
  lr = option.number({ default = 0.1, min = 0, doc = "The peak rate." }),
  batch_size = option.integer({ default = 32 }),
  augment = option.boolean({ default = true }),
  name = option.string(),
  duration = option.time({ default = "1ep" }),
  size = option.choice({ choices = { "18", "50" }, default = "18" }),
  widths = option.list({ default = { 8, 16 } }),
  tags = option.list({ default = { "a" } }),
}

local function read(...)
  return etude.options(SCHEMA, { ... })
end

local function refusal(...)
  local done, raised = pcall(read, ...)
  assert.is_false(done)
  assert.is_false(raised.is_help)
  return tostring(raised)
end

describe("etude.options", function()
  it("fills in the defaults", function()
    local options = read()
    assert.are.same(
      { 0.1, true, "1ep" },
      { options.lr, options.augment, tostring(options.duration) }
    )
    assert.is_nil(options.name)
  end)

  it("converts each value by its option", function()
    local options = read("lr=3e-4", "batch_size=1e3", "augment=False", "name=007", "size=50")
    assert.are.same(
      { 3e-4, false, "007", "50" },
      { options.lr, options.augment, options.name, options.size }
    )
    assert.are.equal("1000", tostring(options.batch_size))
    assert.are.equal("a=b,c", read("name=a=b,c").name)
    assert.are.equal("", read("name=").name)
    assert.are.equal("500ba", tostring(read("duration=500ba").duration))
    assert.are.equal("3ep", tostring(read("duration=3").duration))
  end)

  it("reads lists, with items like the default's", function()
    assert.are.same({ 64, 128 }, read("widths=64,128").widths)
    assert.are.same({ 64, 128 }, read("widths=[64, 128]").widths)
    assert.are.same({ 64 }, read("widths=64").widths)
    assert.are.same({}, read("widths=").widths)
    assert.are.same({ "1", "true" }, read("tags=1,true").tags)
    assert.are.equal("widths must be a list of numbers, but is '6,x'", refusal("widths=6,x"))
  end)

  it("reads lists whose schema says what the items are", function()
    local schema = { widths = option.list_of(option.integer()), years = option.strings() }
    local options = etude.options(schema, { "widths=64,128", "years=2023,2024" })
    assert.are.same({ widths = { 64, 128 }, years = { "2023", "2024" } }, options)
    assert.error_matches(function()
      etude.options(schema, { "widths=" })
    end, "widths must be a list of one or more items")
  end)

  it("refuses wrong values", function()
    assert.are.equal("lr must be a number, at least 0, but is '-1'", refusal("lr=-1"))
    assert.are.equal("lr must be a number, at least 0, but is '0,1'", refusal("lr=0,1"))
    assert.are.equal("augment must be true or false, but is '0'", refusal("augment=0"))
    assert.are.equal("size must be one of '18', '50', but is '34'", refusal("size=34"))
    assert.are.equal("augment is given twice", refusal("augment=false", "augment=true"))
  end)

  it("suggests what was meant", function()
    assert.matches("no option 'agument'; did you mean augment=true%?", refusal("agument=true"))
    assert.matches("did you mean batch_size=8%?", refusal("--batch-size=8"))
    assert.matches("did you mean lr=VALUE%?", refusal("--lr", "0.1"))
    assert.matches("flags go before the recipe", refusal("--threads", "2"))
    assert.matches("the options are augment, batch_size,", refusal("zzz=1"))
  end)

  describe("under the command", function()
    local RECIPE = [[
      local etude = require("etude")
      local options = etude.options({
        lr = etude.option.number({ default = 0.1, doc = "The peak rate." }),
        data = etude.option.string({ required = true }),
      })
      print(options.lr, options.data)
    ]]

    local function run(...)
      return { command.run_source(RECIPE, { arguments = { ... } }) }
    end

    it("reads the recipe's arguments", function()
      assert.are.same({ 0, "0.5\tx\n", "" }, run("lr=0.5", "data=x"))
    end)

    it("prints help, and goes no further", function()
      local expected = table.concat({
        "Usage: etude run recipe.lua [KEY=VALUE ...]\n",
        "Options:",
        "  data (required)\n      Takes a string.",
        "  lr=0.1\n      The peak rate. Takes a number.\n",
      }, "\n")
      assert.are.same({ 0, expected, "" }, run("lr=wrong", "--help"))
    end)

    it("exits with 2 on bad usage", function()
      local expected = "etude: the recipe needs data=VALUE, where the value is a string\n"
      assert.are.same({ 2, "", expected }, run())
    end)
  end)
end)
