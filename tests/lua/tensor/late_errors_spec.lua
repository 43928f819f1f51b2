local etude = require("etude")

local function line_before()
  return debug.getinfo(2, "l").currentline - 1
end

local function assert_reported(name, line, text)
  local pattern = "%s at .*late_errors_spec.lua:%d: %s is out of range"
  assert.error_matches(etude.synchronize, pattern:format(name, line, text))
  assert.are.equal(3, etude.ones({ 3 }):sum():item())
end

for _, settings in ipairs({
  { device = "cpu", eager = false },
  { device = "cpu", eager = true },
  { device = "reference", eager = false },
}) do
  describe(
    ("a late error on %s%s"):format(settings.device, settings.eager and ", eager" or ""),
    function()
      before_each(function()
        etude.configure(settings)
      end)

      it("names a bad label and its line, even if nothing uses the loss", function()
        etude.scope(function()
          etude.cross_entropy(etude.zeros({ 2, 3 }), etude.tensor({ 0, 3 }))
          assert_reported("cross_entropy", line_before(), "label 3")
        end)
        etude.tensor({ 9 }):dense_target(4)
        assert_reported("one_hot", line_before(), "label 9")
      end)

      it("names a bad index and its line, however far out it is", function()
        for _, index in ipairs({ -1, 2, math.maxinteger, math.mininteger }) do
          local x = etude.ones({ 2, 2 }):requires_grad()
          local text = "index " .. tostring(index):gsub("-", "%%-")
          x:index_select(1, etude.tensor({ 0, index })):sum():backward()
          assert_reported("index_select", line_before(), text)
        end
        etude.ones({ 0 }):gather(1, etude.tensor({ 0 }))
        assert_reported("gather", line_before(), "index 0")
      end)

      it("keeps a step from changing weights and running statistics", function()
        local norm = etude.nn.BatchNorm1d(2)
        local optimizer = etude.optim.SGD({ lr = 0.1 }):bind(norm)
        local function step(label)
          local logits = norm(etude.tensor({ { 1.0, 2.0 }, { 3.0, 6.0 } }))
          optimizer:zero_grad()
          etude.cross_entropy(logits, etude.tensor({ 0, label })):backward()
          optimizer:step()
          etude.synchronize()
        end
        assert.error_matches(function()
          step(2)
        end, "label 2 is out of range")
        assert.are.same({ 0, 0 }, norm.running_mean:totable())
        assert.are.same({ 0, 0 }, norm.bias:totable())

        step(0)
        assert.near(0.4, norm.running_mean[2]:item(), 1e-6)
        assert.near(0.9 + 0.1 * 8, norm.running_var[2]:item(), 1e-6)
        assert.is_true(norm.bias[1]:item() > 0)
      end)
    end
  )
end
