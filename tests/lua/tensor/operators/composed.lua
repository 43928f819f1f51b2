-- Sorting, padding, and the layers and losses that are built from other operators. See rows.lua.
local common = require("lua.tensor.operators.common")

local HALVES, NUMBERS = common.HALVES, common.NUMBERS
local ROWS = { { { 3, 5, 4 } }, { { 0, 3, 2 } } }
local IMAGES = { { { 2, 3, 5, 4 } } }
local PAIR = { { { 3, 7 }, { 3, 7 }, { 3, 1 }, { 7 } } }

local function dice(target, first)
  local score = "(2 * (p * y).sum((0, 2)) + 1e-5) / ((p * y.sum(1, True) + y).sum((0, 2)) + 1e-5)"
  local loss = "(lambda p, y: (1 - %s)[%d:][y.sum((0, 2))[%d:] > 0].mean())(a.softmax(1), %s)"
  return loss:format(score, first, first, target)
end

-- stylua: ignore
return {
  { "argsort", "a:argsort(2)", torch = "a.argsort(dim=1, stable=True)", types = common.ALL,
    shapes = { { { 3, 5, 4 } }, { { 1, 300 } }, { { 2, 0 } } } },
  { "sort", "(a:sort({ descending = true }))", torch = "a.sort(descending=True, stable=True)[0]",
    shapes = ROWS },
  { "topk", "(a:topk(2, 2))", torch = "a.topk(2, 1)[0]", shapes = ROWS },
  { "cumsum", "a:cumsum(2)", torch = "a.cumsum(1)", shapes = ROWS, types = common.ALL },
  { "cumprod", "a:cumprod(-1)", shapes = ROWS, values = { "constant" }, types = NUMBERS },
  { "multinomial", "etude.cat({ a:multinomial(3), a:multinomial(9, { replacement = true }) }, -1)",
    torch = false, values = { "positive" }, shapes = { { { 2, 7 } } } },
  { "histc", "a:histc({ bins = 7, min = -1, max = 1.5 })", torch = "a.detach().histc(7, -1, 1.5)",
    shapes = IMAGES },
  { "histc", "a:histc({ bins = 7 })", torch = "a.detach().histc(7)", shapes = { { { 67 } } } },
  { "chunk", "a:chunk(2, 2)[2]", torch = "a.chunk(2, 1)[1]", shapes = ROWS },
  { "flip", "a:flip({ 1, -1 })", torch = "a.flip(0, -1)", shapes = ROWS, types = { "uint8" } },
  { "pad", "a:pad({ 1, 2, -1, 1, 2, 0 }, { value = 3 })", shapes = IMAGES, types = NUMBERS,
    torch = "F.pad(a, (1, 2, -1, 1, 2, 0), value=3)" },
  { "pad", "a:pad({ 3, 1, 2, -1 }, { mode = 'reflect' })", shapes = IMAGES,
    torch = "F.pad(a, (3, 1, 2, -1), 'reflect')" },
  { "pad", "a:pad({ -2, 5, 2, 1 }, { mode = 'replicate' })", shapes = IMAGES,
    torch = "F.pad(a, (-2, 5, 2, 1), 'replicate')" },
  { "softplus", "a:softplus({ beta = 2 })", torch = "F.softplus(a, 2)", shapes = ROWS,
    types = HALVES },
  { "binary_cross_entropy_with_logits",
    "etude.binary_cross_entropy_with_logits(a, b / 3, { weight = c, pos_weight = d })",
    torch = "F.binary_cross_entropy_with_logits(a, b / 3, c, pos_weight=d)", shapes = PAIR,
    values = { "real", "positive", "constant", "constant" } },
  { "binary_cross_entropy_with_logits",
    "etude.binary_cross_entropy_with_logits(a, b, { reduction = 'none' }):to(a:dtype())",
    torch = "F.binary_cross_entropy_with_logits(a, b.to(a.dtype), reduction='none')",
    shapes = { { { 3, 7 }, { 3, 7 } } }, values = { "real", 2 }, types = HALVES },
  { "dice_loss", "etude.dice_loss(a, b, { ignore_index = 2, include_background = false })",
    torch = dice("(F.one_hot(b, 5) * (b != 2)[..., None]).movedim(-1, 1)", 1),
    shapes = { { { 2, 5, 7 }, { 2, 7 } } }, values = { "real", 4 } },
  { "dice_loss", "etude.dice_loss(a, b / 5)", torch = dice("b / 5", 0),
    shapes = { { { 2, 3, 7 }, { 2, 3, 7 } } }, values = { "real", "constant" } },
  { "blur2d", "etude.blur2d(a, { stride = 2 })", shapes = IMAGES, types = HALVES,
    torch = [[F.conv2d(a, a.new_tensor([[1, 2, 1], [2, 4, 2], [1, 2, 1] ]).expand(3, 1, 3, 3) / 16,
      None, 2, 1, 1, 3)]] },
  { "standardize_weight", "etude.standardize_weight(a)", shapes = IMAGES, types = HALVES,
    torch = "F.layer_norm(a, a.shape[1:], eps=1e-10)" },
  { "ghost_batch_norm", "etude.ghost_batch_norm(a, 4, { weight = b, bias = c, training = true })",
    torch = [[torch.cat([F.batch_norm(a[:3], None, None, b, c, True),
      F.batch_norm(a[3:], None, None, b, c, True)])]],
    shapes = { { { 5, 3, 2, 2 }, { 3 }, { 3 } } } },
  { "dropout2d", "etude.dropout2d(a, 0.4)", torch = false, shapes = IMAGES, types = HALVES },
  { "drop_path", "etude.drop_path(a, 0.4)", torch = false, shapes = ROWS, types = HALVES },
  { "rotary", "etude.rotary(a, { base = 100 })", shapes = IMAGES, types = HALVES,
    torch = [[(lambda z: torch.cat([z.real, z.imag], -1))(
      torch.complex(*a.double().chunk(2, -1))
      * (1j * torch.arange(5)[:, None] * torch.tensor([1, 0.1], dtype=torch.float64)).exp())\
      .to(a.dtype)]] },
}
