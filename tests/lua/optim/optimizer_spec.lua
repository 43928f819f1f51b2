local command = require("support.command")
local etude = require("etude")
local optim = etude.optim
local suite = require("support.suite")

local Momentum = etude.optimizer("Momentum", { keep = etude.option.number({ default = 0.5 }) })

function Momentum.update(_, parameter, gradient, state, settings)
  state.velocity = state.velocity and state.velocity * settings.keep + gradient or gradient:clone()
  parameter:sub_(state.velocity * settings.lr)
end

local function zeros(...)
  local parameters = {}
  for _, name in ipairs({ ... }) do
    parameters[name] = etude.zeros({ 1 }):requires_grad()
    parameters[name].grad = etude.ones({ 1 })
  end
  return parameters
end

local function values(parameters)
  local found = {}
  for name, parameter in pairs(parameters) do
    found[name] = parameter:item()
  end
  return found
end

for _, Class in ipairs({ optim.SGD, Momentum }) do
  describe(Class.class_name, function()
    local function grouped()
      local function is_head(name)
        return name:find("^head") ~= nil
      end
      local groups = { { match = "bias$", lr = 2 }, { match = is_head, lr = 4 } }
      return Class({ lr = 1, groups = groups }):bind(zeros("body", "head_bias", "head_weight"))
    end

    it("puts each parameter in the group of the first rule that it matches", function()
      local optimizer = grouped()
      optimizer:step()
      assert.are.same({ body = -1, head_bias = -2, head_weight = -4 }, values(optimizer.target))
    end)

    it("scales each group from its own initial rate", function()
      local optimizer = grouped()
      optimizer:scale_lr(0)
      optimizer:scale_lr(0.25)
      optimizer:step()
      assert.are.same(
        { body = -0.25, head_bias = -0.5, head_weight = -1 },
        values(optimizer.target)
      )
      assert.are.same(
        { 1, 4 },
        { optimizer.param_groups[3].lr, optimizer.param_groups[3].initial_lr }
      )
    end)

    it("uses a rate that is assigned, and skips frozen parameters and absent gradients", function()
      local optimizer = Class({ lr = 1 }):bind(zeros("frozen", "unused", "w"))
      optimizer.target.frozen:requires_grad(false)
      optimizer.target.unused.grad = nil
      optimizer.param_groups[1].lr = 8
      optimizer:step()
      assert.are.same({ frozen = 0, unused = 0, w = -8 }, values(optimizer.target))
      assert.are.equal(1, optimizer.param_groups[1].initial_lr)
    end)

    it("refuses a bad multiplier, a misspelt setting and a rule that matches nothing", function()
      local optimizer = grouped()
      for _, multiplier in ipairs({ -1, 0 / 0, math.huge, "1" }) do
        assert.error_matches(function()
          optimizer:scale_lr(multiplier)
        end, "multiplier must be a finite number")
      end
      assert.error_matches(function()
        optimizer.param_groups[2].rl = 1
      end, "did you mean 'lr'")
      assert.error_matches(function()
        Class({ groups = { { match = "tail" } } }):bind(zeros("w"))
      end, "rule 1 of groups matches no parameter")
    end)
  end)
end

describe("an optimizer written in Lua", function()
  it("keeps its state past scopes and a second binding", function()
    local parameters = zeros("w")
    local optimizer = Momentum({ lr = 1 }):bind(parameters)
    etude.scope(optimizer.step, optimizer)
    parameters.added = zeros("added").added
    optimizer:bind(parameters):step()
    assert.are.same({ w = -2.5, added = -1 }, values(parameters))
    assert.are.equal(1.5, optimizer:state(parameters.w).velocity:item())
  end)

  it("is not called when any gradient is not finite", function()
    local optimizer = Momentum():bind(zeros("a", "b"))
    optimizer.target.b.grad:fill_(math.huge)
    assert.error_matches(function()
      optimizer:step()
    end, "'b'")
    assert.are.same({ a = 0, b = 0 }, values(optimizer.target))
    assert.are.same({}, optimizer:state(optimizer.target.a))
  end)

  it("runs its own update even under the name of a built-in one", function()
    local Still = etude.optimizer("SGD")
    assert.error_matches(Still, "SGD needs a method update")
    function Still.update() end
    local optimizer = Still():bind(zeros("w"))
    optimizer:step()
    assert.are.same({ w = 0 }, values(optimizer.target))
  end)
end)

describe("a loop of the user's own", function()
  local LOOP = [[
    local etude = require("etude")
    local steps = tonumber(arg[1])
    local function peak_kibibytes()
      local status <close> = assert(io.open("/proc/self/status"))
      return status:read("a"):match("VmHWM:%s*(%d+)")
    end

    local model = etude.nn.Linear(16, 4)
    local optimizer = etude.optim.AdamW():bind(model)
    for step = 1, steps do
      local x = etude.randn({ 8, 16 })
      optimizer:zero_grad()
      etude.mse_loss(model(x), x:narrow(2, 1, 4)):backward()
      optimizer:scale_lr(1 - step / steps)
      optimizer:step()
      if step == steps // 5 or step == steps then
        print(peak_kibibytes())
      end
    end
  ]]

  local it_unless_sanitized =
    suite.it_if(not suite.sanitized, "the sanitizer holds freed memory back")

  it_unless_sanitized("takes no more memory over 100,000 steps", function()
    local status, stdout, stderr = command.run_source(LOOP, { arguments = { "100000" } })
    assert.are.equal(0, status, stderr)
    local early, late = stdout:match("^(%d+)\n(%d+)\n$")
    -- One leaked block of 32 bytes in each step would be 2500 KiB.
    assert.is_true(late - early < 1024, stdout)
  end)
end)
