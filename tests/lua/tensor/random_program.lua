-- Seeded programs that mix arithmetic, views, in-place writes, scopes, backward and reads.
local etude = require("etude")

local random_program = {}

local SIDE, SLOTS, ACTIONS = 48, 6, 60

local Program = {}
Program.__index = Program

function Program:below(limit)
  self.state = self.state * 6364136223846793005 + 1442695040888963407
  return (self.state >> 33) % limit
end

function Program:pick(list)
  return list[self:below(#list) + 1]
end

-- Notes a hash of every bit.
function Program:read(x)
  local hash = 0
  for _, value in ipairs(x:detach():flatten():totable()) do
    hash = hash * 1000003 + string.unpack("i8", string.pack("d", value))
    hash = hash ~ (hash >> 29)
  end
  self.reads[#self.reads + 1] = hash
end

-- All values are [SIDE, SIDE], so that any formula fits any of them.
-- stylua: ignore
local FORMULAS = {
  function(a, b) return a + b * 0.5 end,
  function(a, b) return (a * b):tanh() end,
  function(a, b) return a:relu() - b:sigmoid() end,
  function(a, b) return etude.where(a:gt(b), a:gelu(), b) end,
  function(a, b) return etude.linear(a, b / SIDE, b[3]):relu() end,
  function(a, b) return a:t() + b:mean(1, { keepdim = true }) end,
  function(a, b) return (a + 1)[5] * b:softmax(2) end,
  function(a, b) return etude.cat({ a:narrow(2, 2, 16), (b * 2):narrow(2, 1, SIDE - 16) }, 2) end,
  function(a, b) return etude.dropout(a, 0.25) + b:bfloat16():float() end,
  function(a, b) return a:index_select(1, b:argmax(2)) end,
  function(a, b) return (etude.batch_norm(a, { training = true }) + b):relu() end,
  function(a, b) return (a * 1):mul_(b:sin()):add_(1) end,
  function(a, b)
    local filters = b:narrow(1, 1, 3):reshape(4, 4, 3, 3) / 8
    local images = etude.conv2d(a:reshape(4, 4, 12, 12), filters, { padding = 1 }):relu()
    return etude.max_pool2d(images, 3, { stride = 1, padding = 1 }):reshape(SIDE, SIDE)
  end,
}

-- stylua: ignore
local WRITES = {
  function(target, source) target:copy_(source) end,
  function(target, source) target:mul_(0.5):sub_(source:t()) end,
  function(target, source) target:slice(2, 1, -1, 2):add_(source:slice(2, 2, -1, 2)) end,
  function(target, source) target:narrow(1, 2, 9):copy_(source:narrow(1, 1, 9)) end,
  function(target, source) target[7] = source[2]:cos() end,
}

function Program:formula(from, depth)
  if depth == 0 then
    return self:pick(from)
  end
  local a = self:formula(from, depth - 1)
  local y = self:pick(FORMULAS)(a, self:formula(from, self:below(depth)))
  if self:below(16) == 0 then
    self:read(a)
  end
  return y
end

local actions = {}

function actions.compute(self)
  self.values[self:below(SLOTS) + 1] = self:formula(self.values, 2)
end

function actions.compute_in_scope(self)
  self.values[self:below(SLOTS) + 1] = etude.scope(self.formula, self, self.values, 3)
end

function actions.view(self)
  self.values[self:below(SLOTS) + 1] = self:pick(self.values):t()
end

function actions.write(self)
  self:pick(WRITES)(self:pick(self.values), self:pick(self.values))
end

function actions.write_between_uses(self)
  self.values[self:below(SLOTS) + 1] = etude.scope(function()
    local target = self:formula(self.values, 1)
    local before = target:tanh()
    self:pick(WRITES)(target, self:pick(self.values))
    return before + target
  end)
end

function actions.read(self)
  self:read(self:pick(self.values))
end

-- One leaf is held by nothing but the graph.
function actions.train(self)
  local stray = etude.randn({ SIDE }):requires_grad()
  local loss = etude.scope(function(shift)
    local logits = self:formula({ self.weight, self:pick(self.values) }, 3) + self.weight + shift
    return etude.cross_entropy(logits, etude.arange(SIDE))
  end, stray)
  stray = nil -- luacheck: ignore 311
  if self:below(2) == 0 then
    self:read(loss)
  end
  self.between()
  loss:backward()
  if self:below(2) == 0 then
    local _ <close> = etude.no_grad()
    self.weight:sub_(self.weight.grad:clamp(-1, 1) * 0.1)
    self.weight.grad = nil
  end
end

local ACTION_NAMES = require("pl.tablex").keys(actions)
table.sort(ACTION_NAMES)

-- Gives the hashes of all that the program read. `between` is called between its actions.
function random_program.run(seed, between)
  etude.seed(seed)
  local program = setmetatable({ state = seed, reads = {}, values = {} }, Program)
  program.between = between or function() end
  program.weight = etude.randn({ SIDE, SIDE }):requires_grad()
  for slot = 1, SLOTS do
    program.values[slot] = etude.randn({ SIDE, SIDE })
  end

  for _ = 1, ACTIONS do
    actions[program:pick(ACTION_NAMES)](program)
    program.between()
  end
  for _, x in ipairs({ program.weight, table.unpack(program.values) }) do
    program:read(x)
  end
  return program.reads
end

return random_program
