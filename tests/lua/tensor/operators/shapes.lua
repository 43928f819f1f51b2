-- Reductions, views, joins and indexing. See rows.lua.
local common = require("lua.tensor.operators.common")

local ONE, AXES, FILLED = common.ONE, common.AXES, common.FILLED_AXES
local HALVES, NUMBERS, ALL = common.HALVES, common.NUMBERS, common.ALL
local BOX = { { { 3, 5, 4 } }, { { 0, 5, 4 } } }
local IMAGES = { { { 2, 3, 2, 5 } }, { { 0, 3, 1, 1 } } }
local PAIR = { { { 3, 5 }, { 3, 5 } }, { { 2, 3, 2, 3 }, { 2, 3, 2, 3 } }, { { 0, 2 }, { 0, 2 } } }
local LABELS = { { { 7 } }, { { 2, 3 } }, { { 0 } } }

-- stylua: ignore
return {
  { "sum", "a:sum()", shapes = ONE, types = ALL },
  { "sum", "a:sum({ 1, 3 }, { keepdim = true })", torch = "a.sum([0, 2], True)", shapes = AXES,
    types = ALL },
  { "mean", "a:mean()", shapes = ONE, types = HALVES },
  { "mean", "a:mean(2)", torch = "a.mean(1)", shapes = AXES, types = HALVES },
  { "max", "a:max(2)", torch = "a.amax(1)", shapes = AXES, types = ALL },
  { "max", "a:clamp(-1, 1):max()", shapes = FILLED, types = NUMBERS },
  { "min", "a:min({ 1, -1 })", torch = "a.amin([0, -1])", shapes = FILLED, types = ALL },
  { "argmax", "a:argmax(2)", torch = "a.argmax(1)", shapes = AXES, types = NUMBERS },
  { "argmin", "a:argmin()", shapes = FILLED, types = NUMBERS },
  { "var", "a:var(2)", torch = "a.var(1)", shapes = AXES, types = HALVES },
  { "var", "(a * 100):var({ correction = 0 }) / 1e4", torch = "(a * 100).var(correction=0) / 1e4",
    shapes = FILLED, types = HALVES },
  { "std", "a:std(2)", torch = "a.std(1)", shapes = AXES, types = HALVES },
  { "norm", "(a * 200):norm(2) / 200", torch = "(a * 200).norm(dim=1) / 200", shapes = AXES,
    types = HALVES },
  { "norm", "(a - a:detach()):norm()", shapes = ONE },
  { "any", "a:gt(1):any(2)", torch = "a.gt(1).any(1)", shapes = AXES, types = NUMBERS },
  { "all", "a:lt(1):all(1)", torch = "a.lt(1).all(0)", shapes = AXES, types = NUMBERS },

  { "reshape", "a:reshape(-1, 10)", shapes = BOX, types = ALL },
  { "view contiguous", "a:contiguous():view(-1, 2, 2)", shapes = BOX, types = ALL },
  { "contiguous", "a:contiguous('channels_last')", torch = "a", shapes = IMAGES, types = ALL },
  { "contiguous_", "a:detach():contiguous_('channels_last')", torch = "a.detach()",
    shapes = IMAGES },
  { "flatten", "a:flatten(2)", torch = "a.flatten(1)", shapes = AXES },
  { "expand", "a:expand(2, -1, 5)", shapes = { { { 3, 1 } }, { { 0, 5 } } }, types = ALL },
  { "permute", "a:permute(3, 1, 2)", torch = "a.permute(2, 0, 1)", shapes = BOX },
  { "transpose", "a:transpose(1, -1)", torch = "a.transpose(0, -1)", shapes = AXES },
  { "t", "a:t()", shapes = { { { 19, 35 } }, { { 0, 2 } } }, types = ALL },
  { "movedim", "a:movedim(1, 3)", torch = "a.movedim(0, 2)", shapes = AXES },
  { "unsqueeze", "a:unsqueeze(-1)", shapes = ONE },
  { "squeeze", "a:squeeze()", shapes = ONE },
  { "narrow", "a:narrow(2, 2, 2)", torch = "a.narrow(1, 1, 2)", shapes = AXES, types = ALL },
  { "slice", "a:slice(2, 1, -1, 2)", torch = "a[:, ::2]", shapes = AXES, types = ALL },
  { "select", "a:select(2, -1)", torch = "a[:, -1]", shapes = AXES },
  { "split", "a:split(3, 2)[2]", torch = "a.split(3, 1)[1]", shapes = BOX },

  { "cat", "etude.cat({ a, b, a }, 2)", torch = "torch.cat([a, b, a], 1)", shapes = PAIR,
    types = ALL },
  { "stack", "etude.stack({ a, b })", torch = "torch.stack([a, b])", shapes = PAIR, types = ALL },
  { "stack", "etude.stack({ a, b }, -1)", torch = "torch.stack([a, b], -1)", shapes = PAIR },
  { "gather", "a:gather(2, b)", torch = "a.gather(1, b)", values = { "real", 5 }, types = ALL,
    shapes = { { { 3, 5, 2 }, { 3, 7, 2 } }, { { 3, 5 }, { 3, 0 } } } },
  { "index_select", "a:index_select(2, b)", torch = "a[:, b]", values = { "real", 5 }, types = ALL,
    shapes = { { { 2, 5, 2, 3 }, { 7 } }, { { 3, 5 }, { 0 } } } },
  { "index_select", "a[b]", values = { "real", 5 },
    shapes = { { { 5, 19 }, { 7 } }, { { 5, 19 }, { 3, 7 } }, { { 5, 2, 3 }, {} },
      { { 5, 3 }, { 2, 0 } } } },
  { "one_hot", "a:one_hot(5)", torch = "F.one_hot(a, 5)", shapes = LABELS, values = { 5 } },
  { "dense_target", "a:dense_target(5)", torch = "F.one_hot(a, 5).float().movedim(-1, 1)",
    shapes = LABELS, values = { 5 } },
}
