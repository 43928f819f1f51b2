local etude = require("etude")

local function assert_prints(lines, x)
  assert.are.equal(table.concat(lines, "\n"), tostring(x))
end

describe("a printed tensor", function()
  it("has its type, and its points in line", function()
    local x = etude.tensor({ { 1.5, -20 }, { 0 / 0, math.huge } }):requires_grad()
    assert_prints({
      "float32[2, 2], requires grad",
      "[[  1.5000, -20.0000],",
      " [     nan,      inf]]",
    }, x)
  end)

  it("is one line if it has no axes or no elements", function()
    assert_prints({ "2.0 (float32[])" }, etude.tensor(2.0))
    assert_prints({ "false (bool[])" }, etude.tensor(false))
    assert_prints({ "int64[0, 3]" }, etude.zeros({ 0, 3 }, "int64"))
  end)

  it("uses exponents for the very small", function()
    assert_prints({ "float32[1]", "[2.5000e-07]" }, etude.tensor({ 2.5e-7 }))
  end)

  it("leaves out the middle of long axes", function()
    assert_prints({
      "int64[2, 1000]",
      "[[   0,    1,    2, ...,  997,  998,  999],",
      " [1000, 1001, 1002, ..., 1997, 1998, 1999]]",
    }, etude.arange(2000):reshape(2, -1))
  end)

  it("wraps at 80 columns", function()
    for line in tostring(etude.arange(500)):gmatch("[^\n]+") do
      assert.is_true(#line <= 80)
    end
  end)

  it("may have expired", function()
    local temporary
    etude.scope(function()
      temporary = etude.ones({ 1 })
    end)
    assert_prints({ "tensor (an expired temporary)" }, temporary)
  end)
end)
