local nn = require("etude").nn

describe("a printed layer", function()
  it("shows its sizes", function()
    for expected, layer in pairs({
      ["BatchNorm2d(3)"] = nn.BatchNorm2d(3),
      ["Dropout(0.25)"] = nn.Dropout(0.25),
      ["Embedding(7, 4)"] = nn.Embedding(7, 4),
      ["LayerNorm(6)"] = nn.LayerNorm(6),
      ["GroupNorm(2, 6)"] = nn.GroupNorm(2, 6),
      ["Upsample(to 4x5, nearest)"] = nn.Upsample({ size = { 4, 5 } }),
      ["Upsample(by 2x2, nearest)"] = nn.Upsample({ scale_factor = 2 }),
      ["8, 2 heads"] = nn.MultiheadAttention(8, 2),
      ["both ways, dropout 0"] = nn.MultiheadAttention(8, 2),
    }) do
      assert.matches(expected, tostring(layer), 1, true)
    end
  end)
end)
