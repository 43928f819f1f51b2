---Losses, which are computed and given in 32 bits or more, and softplus.
local errors = require("etude.errors")
local etude = require("etude")
local option = require("etude.option")
local rules = require("etude.composed.rules")
local tables = require("etude.tables")

local losses = {}

local DICE_SMOOTHING = 1e-5

local REDUCTION = option.choice({
  choices = { "mean", "sum", "none" },
  default = "mean",
  doc = "How the terms are joined.",
})
local FACTOR = option.custom("a tensor or a number", function(value)
  return (type(value) == "number" or etude.is_tensor(value)) and value or nil
end, { doc = "weight scales each term, and pos_weight its positive part." })
local TARGET = option.tensor({ required = true })
local SOFTPLUS =
  { beta = option.number({ above = 0, default = 1, doc = "The sharpness of the bend." }) }
local BINARY = { reduction = REDUCTION, weight = FACTOR, pos_weight = FACTOR }
local DICE = {
  reduction = REDUCTION,
  ignore_index = option.integer({ default = -100, doc = "A label that does not count." }),
  include_background = option.boolean({ default = true, doc = "Whether class 0 counts." }),
}

---The parts of softplus(x) = above + rest and softplus(-x) = below + rest. With `abs` and `relu`
---in place of `where`, the gradient at 0 would be 0, not a half.
---@param x etude.Tensor
---@return etude.Tensor above
---@return etude.Tensor below
---@return etude.Tensor rest
local function softplus_parts(x)
  local is_negative = x:lt(0)
  local above, below = etude.where(is_negative, 0, x), etude.where(is_negative, -x, 0)
  local small = (-(above + below)):exp()
  local sum = small + 1
  local rounded_away = (small:detach() - (sum:detach() - 1)) / sum:detach()
  return above, below, sum:log() + rounded_away
end

---log(1 + exp(beta * x)) / beta.
---@param x etude.Tensor
---@param options? { beta?: number }
---@return etude.Tensor
function losses.softplus(x, options)
  local beta = option.resolve("softplus", SOFTPLUS, options).beta
  rules.require_floats("softplus", x)
  local above, _, rest = softplus_parts(rules.widened(x) * beta)
  return ((above + rest) / beta):to(x:dtype())
end

---@param logits etude.Tensor
---@param target etude.Tensor Of the same shape, from 0 to 1.
---@param options? etude.BinaryOptions
---@return etude.Tensor
function losses.binary_cross_entropy_with_logits(logits, target, options)
  local name = "binary_cross_entropy_with_logits"
  target = option.check(name, "the target", TARGET, target)
  options = option.resolve(name, BINARY, options)
  rules.require_floats(name, logits)
  if not tables.same_sizes(logits:shape(), target:shape()) then
    local format = "%s: the logits are %s but the target is %s; the shapes must match"
    errors.fail(format, name, logits:describe(), target:describe())
  end

  logits = rules.widened(logits)
  target = target:to(logits:dtype())
  local above, below, rest = softplus_parts(logits)
  local positive = options.pos_weight and target * options.pos_weight or target
  local each = positive * (below + rest) + (1 - target) * (above + rest)
  each = options.weight and each * options.weight or each
  if each:numel() ~= logits:numel() then
    errors.fail("%s: the weights must broadcast to the logits, %s", name, logits:describe())
  end

  if options.reduction ~= "mean" then
    return options.reduction == "sum" and each:sum() or each
  end
  local mean = each:sum() / math.max(each:numel(), 1)
  mean.count = each:numel()
  return mean
end

---@param logits etude.Tensor
---@param target etude.Tensor
---@param ignore_index integer
---@return etude.Tensor # In the shape of the logits, with zeros where the target is ignored.
local function dice_target(logits, target, ignore_index)
  local shape = logits:shape()
  local classes = table.remove(shape, 2)
  local wanted = target:is_floating_point() and logits:shape() or shape
  if not tables.same_sizes(wanted, target:shape()) then
    errors.fail(
      "dice_loss: for logits %s the target must be labels [%s], or floats of the logits' shape, "
        .. "but it is %s",
      logits:describe(),
      table.concat(shape, ", "),
      target:describe()
    )
  end
  if not target:is_floating_point() then
    local labels = target:long()
    target = labels:masked_fill(labels:eq(ignore_index), -1):dense_target(classes)
  end
  return target:to(logits:dtype())
end

---One less the Dice score of each class over the whole batch; 0 for a class that no target has.
---The mean is over the other classes.
---@param logits etude.Tensor Shape (batch, classes, ...).
---@param target etude.Tensor Labels, or floats of the logits' shape.
---@param options? etude.DiceOptions
---@return etude.Tensor
function losses.dice_loss(logits, target, options)
  target = option.check("dice_loss", "the target", TARGET, target)
  options = option.resolve("dice_loss", DICE, options)
  rules.require_floats("dice_loss", logits)
  if logits:dim() < 2 or logits:size(2) < 2 then
    local format = "dice_loss needs logits [batch, classes, ...] of 2 classes or more, but got %s"
    errors.fail(format, logits:describe())
  end

  logits = rules.widened(logits)
  target = dice_target(logits, target, options.ignore_index)
  local axes, predicted = rules.other_axes(logits, 2), logits:softmax(2)
  local valid = target:sum(2, { keepdim = true })
  local overlap, area = (predicted * target):sum(axes), target:sum(axes)
  local both_areas = (predicted * valid):sum(axes) + area
  local score = (2 * overlap + DICE_SMOOTHING) / (both_areas + DICE_SMOOTHING)
  local is_present = area:gt(0)
  if not options.include_background then
    score, is_present = score:slice(1, 2), is_present:slice(1, 2)
  end

  local each = etude.where(is_present, 1 - score, 0)
  if options.reduction ~= "mean" then
    return options.reduction == "sum" and each:sum() or each
  end
  local mean = each:sum() / is_present:sum():clamp(1, nil)
  mean.count = logits:size(1)
  return mean
end

return losses
