-- Valid programs, from which the wrong ones are made. Each line is one call, which goes on in the
-- lines that are indented further. One that starts with | may stand in for the one before it.
local suite = require("support.suite")

local scenes = {}

local PICTURES = [[
  x = etude.rand({ 4, 1, 8, 8 })
  y = etude.randint(0, 3, { 4 })
  set = data.tensors({ input = x, target = y })
  | set = data.idx(idx_file("x", { 4, 8, 8 }), idx_file("y", { 4 }), { transform = {} })
  | set = data.map(data.tensors({ input = x, target = y }), pass)
  loader = data.Loader(set, { batch_size = 2, shuffle = true })
  net = nn.Sequential({ nn.Conv2d(1, 4, 3, { stride = 2 }), nn.BatchNorm2d(4), Meddling(),
    nn.ReLU(), nn.Dropout(0.1), nn.Flatten(), nn.Linear(36, 3) })
  model = etude.Classifier(net)
]]

local function part(name, namespace)
  local lines = "  class = any(etude.%s)\n  %s = class(usual_options(class))\n"
  return lines:format(namespace, name)
end

local function fit(options)
  return ([[
  trainer = etude.Trainer({ model = model, train_dataloader = loader, eval_dataloader = loader,
    max_duration = "2ep", run_name = "run", %s })
  trainer:fit()
  | trainer:fit({ duration = "3ba" })
  trainer:eval()
  | trainer:predict(loader)
]]):format(options)
end

scenes.algorithms = PICTURES
  .. part("method", "algorithms")
  .. fit("algorithms = { method }, callbacks = { meddler }")

scenes.callbacks = PICTURES
  .. part("callback", "callbacks")
  .. part("scheduler", "schedulers")
  .. fit("callbacks = { meddler, callback }, schedulers = scheduler")

scenes.loggers = PICTURES
  .. part("logger", "loggers")
  .. "  profiler = etude.Profiler({ warmup = 0, active = 1 })\n"
  .. fit("callbacks = { meddler }, loggers = logger, profiler = pick({ profiler, false }) or nil")
  .. [[
  trainer.logger:log_metrics({ score = 0.5 })
  | trainer.logger:log_hyperparameters({ depth = { 1, 2 } })
  | trainer.logger:log_images(x, { name = "x" })
  | trainer.logger:log_table({ columns = { "a" }, rows = { { 1 } } })
  | trainer.logger:log_text("note", "text")
  trainer:close()
]]

scenes.checkpoints = PICTURES
  .. fit("callbacks = { meddler }, save_folder = 'saves', save_num_checkpoints_to_keep = 1")
  .. [[
  trainer:close()
  again = etude.Trainer({ model = model, train_dataloader = loader, max_duration = "3ep",
    load_path = "saves/latest-rank0.safetensors", callbacks = { meddler } })
  again:fit()
  etude.save(model:state_dict(), "weights.safetensors")
  weights = etude.load("weights.safetensors")
  model:load_state_dict(weights)
]]

scenes.own_loop = PICTURES
  .. part("rule", "optim")
  .. part("metric", "metrics")
  .. [[
  rule:bind(net)
  hook = net:register_forward_hook(function(...) meddle(...) end)
  | hook = net:register_forward_pre_hook(function(...) meddle(...) end)
  scores = net(x)
  | scores = etude.checkpoint(net, x)
  | scores = etude.autocast("bfloat16", net, x)
  loss = etude.cross_entropy(scores, y)
  loss:backward()
  rule:step()
  saved = rule:state_dict()
  rule:load_state_dict(saved)
  rule:zero_grad()
  metric:update(scores, y)
  metric:compute()
]]

scenes.own_operator = [[
  x = etude.randn({ 4, 3 }):requires_grad()
  square = etude.operator("square", { forward = function(v) return pass(v) * v, v end,
    backward = function(gradient, v) return pass(gradient) * pass(v) * 2 end })
  y = square(x)
  | y = etude.checkpoint(function(v) return pass(square(pass(v:exp()))) end, x)
  | y = etude.scope(function(v) return pass(square(v)) end, x)
  total = y:sum()
  total:backward()
  Rule = etude.optimizer("Rule", { beta = etude.option.number({ default = 0.9 }) })
  rawset(Rule, "update", function(_, weight, gradient) pass(weight):sub_(pass(gradient)) end)
  rule = Rule({ lr = 0.5 }):bind({ x = x })
  rule:step()
]]

scenes.surgery = PICTURES
  .. [[
  form = any(etude.functional)
  form(model)
  | form(x, y)
  | form(x)
  | etude.lora.apply(model, { rank = 2 })
  | etude.surgery.replace(model, { [nn.ReLU] = function(old) return pass(old) and nn.GELU() end })
  record = etude.surgery.record(model)
  etude.surgery.replay(model, record)
  scores = model({ input = x })
  loss = model:loss(scores, { target = y })
  loss:backward()
]]

scenes.layers = [[
  x = etude.randn({ 2, 4, 4, 4 }):requires_grad()
  layer = nn.Conv2d(4, 4, 3, { padding = 1 })
  | layer = nn.ConvTranspose2d(4, 2, 2)
  | layer = nn.WhiteningConv2d(4, 2)
  | layer = nn.Linear(4, 2)
  | layer = nn.GroupNorm(2, 4)
  | layer = pick({ nn.BatchNorm2d, nn.LayerNorm, nn.RMSNorm })(4)
  | layer = pick({ nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d, nn.Softmax, nn.Flatten })(2)
  | layer = pick({ nn.Dropout, nn.Dropout2d, nn.DropPath })(0.5)
  | layer = nn.Upsample({ scale_factor = 2 })
  fill = any(nn.init)
  fill(layer.weight or x)
  y = layer(x)
  y:sum():backward()
  tostring(layer)
]]

scenes.serving = PICTURES
  .. [[
  etude.save_model("folder", model, { example = { input = x }, classes = { "a", "b", "c" } })
  loaded = etude.load_model("folder")
  loaded:predict(x)
  program = etude.trace(net, x)
  program(x)
  etude.export("model.onnx", model, { format = "onnx", example = { input = x } })
]]

scenes.image_models = [[
  x = etude.rand({ 2, 3, 8, 8 })
  model = models.resnet({ depth = 20, width = 2, num_classes = 3 })
  | model = models.vit({ image_size = 8, patch_size = 4, width = 4, depth = 1, heads = 2 })
  | model = models.unet({ channels = 3, widths = { 2, 4 }, num_classes = 2 })
  | model = models.mlp({ inputs = 192, outputs = 3, hidden = { 2 } })
  model({ input = x })
]]

scenes.diffusion = [[
  model = models.diffusion({ image_size = 4, width = 4, multipliers = { 1 }, steps = 4,
    num_classes = 2 })
  model:sample(2, { labels = { 0, 1 }, steps = 2 })
]]

scenes.attention = [[
  tokens = etude.randint(0, 8, { 2, 4 })
  model = models.gpt2({ vocab_size = 8, n_positions = 8, n_layer = 1, n_embd = 4, n_head = 2 })
  | model = models.bert({ vocab_size = 8, max_position_embeddings = 8, num_hidden_layers = 1,
    hidden_size = 4, num_attention_heads = 2 })
  outputs = model({ input = tokens })
  loss = model:loss(outputs, { input = tokens, target = tokens })
  loss:backward()
  table_of_rows = nn.Embedding(8, 4)
  layer = nn.MultiheadAttention(4, 2, { causal = true })
  layer(table_of_rows(tokens), tokens:gt(0))
]]

scenes.tables = [[
  write("homes.csv", "area,city,price\n" .. ("1.5,Oslo,3\n2,Rome,4.5\n7,Rome,9\n"):rep(3))
  set = data.Table("homes.csv", { target = "price" })
  train, held_out = set:split(0.5)
  set:get(1)
  loader = data.Loader(train, { batch_size = 2 })
  next_batch, state = loader:batches({ epoch = 1 })
  drain(next_batch, state)
]]

scenes.streaming = [[
  writer = data.MDSWriter({ out = "shards",
    columns = { x = "float32", v = "ndarray", j = "json" } })
  writer:write({ x = 0.5, v = etude.ones({ 2 }), j = { 1, 2 } })
  writer:write({ x = 1.5, v = etude.ones({ 2 }), j = { 3, 4 } })
  writer:finish()
  set = data.Streaming({ remote = "shards", cache = "cache" })
  set:get(1)
  loader = data.Loader(pick({ set, set:map(pass) }), { batch_size = 1, shuffle = true })
  next_batch, state, _, closing = loader:batches()
  drain(next_batch, state, nil, closing)
  store = etude.Store("shards")
  store:read("index.json", { first = 1, bytes = 3 })
  | store:write("note", "text")
  | store:list()
]]

scenes.time = [[
  time = etude.Time.new(3, "ba")
  | time = etude.Time.from_timestring("0.5dur")
  tostring(time * 2 + time)
  etude.random.beta(0.5, 2)
  | etude.random.dirichlet({ 1, 2 })
  | etude.random.integer(1, 6)
  | etude.dist.all_reduce(etude.ones({ 2 }), "sum")
  | etude.dist.broadcast({ a = 1 }, 0)
]]

scenes.text = suite.with_tokenizers
    and [[
  write("text.txt", ("Row, row, row your boat\n"):rep(4))
  tokenizer = etude.Tokenizer.bytes()
  | tokenizer = etude.Tokenizer.train({ "text.txt" }, { vocab_size = 260 })
  ids = tokenizer:encode("né row")
  tokenizer:decode(ids)
  | tokenizer:decoder()
  set = data.Text("text.txt", { tokenizer = tokenizer, length = 4, cache = "tokens" })
  | set = data.LabelledText(write("r.csv", "text,label\nJoy,good\nLong,bad\n"),
    { tokenizer = tokenizer, cache = "tokens" })
  drain(data.Loader(set, { batch_size = 2 }):batches())
  model = models.gpt2({ vocab_size = 260, n_positions = 16, n_layer = 1, n_embd = 4, n_head = 2 })
  model:generate("Row", { tokenizer = tokenizer, max_new_tokens = 3, on_text = pass })
]]
  or nil

scenes.images = suite.with_images
    and [[
  image = etude.rand({ 3, 8, 8 })
  etude.save_image(image, "photos/cat/1.png")
  etude.save_image(image, "photos/dog/1.png")
  data.read_image("photos/cat/1.png")
  step = pick({ T.Resize, T.CenterCrop, T.RandomCrop, T.RandomResizedCrop, T.PadToSize })(6)
  | step = T.ColorJitter(0.4, 0.4, 0.4, 0.1)
  | step = T.RandomScale({ 0.5, 2 })
  | step = T.Normalize({ 0.5, 0.5, 0.5 }, { 0.2, 0.2, 0.2 })
  | step = pick({ T.RandAugment, T.AugMix, T.ColOut, T.RandomHorizontalFlip })()
  data.transform_image(image, { step }, etude.zeros({ 8, 8 }, "int64"))
  set = data.ImageFolder("photos", { transform = { step, T.CenterCrop(4), pick({ pass, step }) } })
  set:get(1)
  next_batch, state, _, closing = data.Loader(set, { batch_size = 1 }):batches()
  drain(next_batch, state, nil, closing)
]]
  or nil

return scenes
