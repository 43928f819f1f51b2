-- What our own source may not yet hold. embedded_test.c checks all that it does hold.
local suite = require("support.suite")

local pack = dofile(suite.root .. "/lua/host/embed/pack.lua")
local strip = dofile(suite.root .. "/lua/host/embed/strip.lua")

local function compiled(source)
  return string.dump(assert(load(source, "=source")))
end

describe("stripping Lua", function()
  it("takes comments and indentation, and keeps the lines", function()
    local source = "---@type x\nif a then -- why\n  b  = 1 --[[ long\n  ]] + 2\nend"
    assert.are.equal("\nif a then\nb = 1\n+ 2\nend", strip(source))
  end)

  local pieces = {
    [["  -- not a comment  "]],
    [['\'  "  \\']],
    '"a\\z\n     b"',
    '"a\\\n     b"',
    "[[\n   -- kept  \n  ]]",
    "[==[  ]]  ]=]  ]==]",
    "t[ [[  key  ]] ]",
    "1 - -2",
    "1 - --[[ ' ]]-2",
    'not--[=[ ]] "\n ]=]x',
    "1 --[ it's short\n",
    "1 --[==x [[\r\n",
    "1 --\n",
  }

  it("leaves the same program, whatever strings and comments hold", function()
    for _, first in ipairs(pieces) do
      for _, second in ipairs(pieces) do
        local source = ("return %s,\n\t  %s -- end"):format(first, second)
        assert.is_true(compiled(source) == compiled(strip(source)), source)
      end
    end
  end)
end)

describe("packing texts", function()
  local function phrase(symbol, symbol_pairs)
    local pair = symbol_pairs[symbol - 255]
    return pair and phrase(pair.left, symbol_pairs) .. phrase(pair.right, symbol_pairs)
      or string.char(symbol)
  end

  it("gives each back, in phrases that fit the reader", function()
    local texts = { "", "a", ("a"):rep(5001), ("ab\0\255"):rep(999) }
    math.randomseed(1)
    for index = #texts + 1, 50 do
      texts[index] = ("."):rep(math.random(200)):gsub(".", function()
        return math.random(3)
      end)
    end

    local packed, symbol_pairs = pack(texts)
    for index, symbols in ipairs(packed) do
      local phrases = {}
      for position, symbol in ipairs(symbols) do
        phrases[position] = phrase(symbol, symbol_pairs)
        assert.is_true(#phrases[position] <= 256)
      end
      assert.are.equal(texts[index], table.concat(phrases))
    end
    assert.are.equal(#texts, #packed)
    assert.is_true(#packed[3] < 30)
  end)
end)
