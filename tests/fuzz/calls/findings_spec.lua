-- Wrong calls that could crash, run on without end, or write where they should not.
local command = require("support.command")
local etude = require("etude")

describe("a tensor that is closed in the midst of a call", function()
  it("is refused if the options' __index has closed it", function()
    for _, name in ipairs({ "sum", "var", "argmax", "argsort" }) do
      local x = etude.ones({ 2, 3 })
      local options = setmetatable({}, {
        __index = function()
          local _ <close> = x
        end,
      })
      assert.error_matches(function()
        x[name](x, 1, options)
      end, "has been closed")
    end
  end)

  it("outlasts a finalizer, which can run inside any operator", function()
    local x, has_run = etude.ones({ 3 }), false
    setmetatable({}, {
      __gc = function()
        local _ <close> = x
        has_run = true
      end,
    })
    collectgarbage()
    assert.is_true(has_run)
    assert.are.equal(3, x:sum():item())
  end)
end)

describe("a count that no machine could work through", function()
  it("is refused as a model's depth", function()
    for name, option in pairs({ gpt2 = "n_layer", bert = "num_hidden_layers", vit = "depth" }) do
      assert.error_matches(function()
        etude.models[name]({ [option] = 1 << 44 })
      end, option .. " must be .* at most 10000")
    end
  end)

  it("is refused as a sampler's steps", function()
    local model = etude.models.diffusion({ image_size = 4, width = 4, steps = 1 << 44 })
    assert.error_matches(function()
      model:sample(1, { steps = 1 << 44 })
    end, "steps must be .* at most 1000000")
  end)
end)

describe("an error that no check foresaw", function()
  local function error_of(line)
    local status, _, stderr = command.run_source('local etude = require("etude")\n' .. line)
    assert.are.equal(1, status)
    return stderr
  end

  it("names the user's call, and keeps Lua's own message", function()
    assert.matches(
      "^etude: recipe.lua:2: uniform_parameter failed, perhaps through a wrong argument\n.*'sqrt'",
      error_of("etude.nn.uniform_parameter({ 2 })")
    )
  end)

  it("suggests the colon that a method lacks", function()
    assert.matches(
      "^etude: recipe.lua:2: step failed, perhaps through a dot for the colon of object:step%(%)",
      error_of("etude.optim.SGD({ lr = 0.1 }).step()")
    )
  end)
end)

describe("an option", function()
  it("says that it is declared with a table", function()
    for _, kind in ipairs({ "number", "integer", "string", "choice", "time" }) do
      assert.error_matches(function()
        etude.option[kind](0.5)
      end, "declared with a table, such as { default = 1 }, but got 0.5")
    end
  end)
end)
