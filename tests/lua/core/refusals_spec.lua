-- A message that fails to format would hide the user's own mistake.
local command = require("support.command")
local etude = require("etude")
local small_run = require("support.small_run")

local function trainer(options)
  return small_run.trainer(nil, options)
end

local function fit(options)
  small_run.fit(nil, options)
end

local NAMES = setmetatable({
  etude = etude,
  data = etude.data,
  nn = etude.nn,
  optim = etude.optim,
  Time = etude.Time,
  T = etude.data.transforms,
  ones = etude.ones,
  trainer = trainer,
  fit = fit,
  loader = require("support.runs").loader_of,
  at = function(event, action)
    fit({ callbacks = { { [event] = action } } })
  end,
  with_loss = function(loss)
    local model = small_run.model()
    model.loss = function()
      return loss
    end
    fit({ model = model })
  end,
}, { __index = _G })

-- Each has a line of a user's, and under it a part of the message.
local MISTAKES = {
  time = [[
    Time({})
      is not a time: write a string such as '10ep'
    Time.of({}, "dur")
      a timestamp has no count in 'dur'
    Time("3ba") % 0
      a time cannot be divided by zero
    Time("3ba") / Time("0ba")
      a time cannot be divided by zero
    Time("3ba") * Time("2ep")
      3ba cannot be multiplied by 2ep
  ]],
  ["the Trainer"] = [[
    trainer():fit({ duration = "0.5dur" })
      fit: the duration cannot be in dur
    etude.Trainer({ model = etude.Regressor(nn.Linear(1, 1)), train_dataloader = loader({}) }):fit()
      fit needs the Trainer's max_duration
    etude.Trainer({ model = etude.Regressor(nn.Linear(1, 1)), max_duration = "1ba" }):fit()
      fit needs a train_dataloader
    trainer():eval()
      eval needs an eval_dataloader
    trainer().fit()
      call fit with a colon, as in trainer:fit()
    trainer({ iteration_length = "2ba" })
      iteration_length must be at least 1, in ep or tok, but is 2ba
    trainer({ grad_accum = 2, device_train_microbatch_size = 2 })
      give grad_accum or device_train_microbatch_size, not both
    trainer({ callbacks = { { name = "Half", state_dict = print, init = print } } })
      Half needs both state_dict and load_state_dict
    fit({ train_dataloader = loader({ input = 1 }), max_duration = "1ba" })
      a batch needs a tensor with one row for each sample
    fit({ schedulers = function() return -1 end })
      scheduler 1 must give a finite number of 0 or more, but gave -1
    with_loss("high")
      must give a tensor, or a table of them, but gave 'high'
    with_loss({ main = true })
      the entry main must be a tensor, but is true
    trainer().logger:log_metrics(3)
      log_metrics needs a table of values by name, but got 3
    trainer().logger:log_images(3)
      log_images needs a tensor of shape [N, C, H, W], but got 3
    at("batch_start", function(_, state) state:defer(3) end)
      defer needs a function, but got 3
    at("batch_start", function(_, state) state.batch = 3 end)
      a table of named tensors
    at("batch_end", function(_, state) state.run_name = "other" end)
      state.run_name cannot be set; the fields that can are
    at("batch_end", function(_, state) state:microbatch_size() end)
      can be called only at after_dataloader or batch_start
    trainer().state:load_state_dict({ timestamp = 3 })
      the saved timestamp must be a table, but is 3
    trainer().state:load_state_dict({ optimizers = { {}, {} } })
      the saved run has 2 optimizers and this one 1
    etude.callbacks.EarlyStopper({ monitor = "x", dataloader_label = "eval", patience = "0.5dur" })
      patience must not be negative or in dur, but is 0.5dur
  ]],
  optimizers = [[
    optim.SGD({ lr = 1, nesterov = true }):bind(nn.Linear(1, 1))
      SGD: nesterov needs a momentum above 0
    optim.SGD(nn.Linear(1, 1))
      SGD takes only options
    optim.SGD({ lr = 1 }):bind(3)
      bind needs a module or a table of tensors, but got 3
    optim.SGD({ lr = 1 }):bind(nn.ReLU())
      SGD has nothing to optimize
    optim.SGD({ lr = 1 }):step()
      SGD has no parameters yet
  ]],
  ["tensors and layers"] = [[
    nn.module(3)
      a module class needs a name, but got 3
    nn.init.apply(3, {})
      init.apply needs a module, but got 3
    etude.pad(ones({ 1, 1, 3, 3 }), { 1, 1 }, { mode = "reflect", value = 2 })
      pad takes a value only in the mode 'constant', not in 'reflect'
    etude.matmul(ones({ 2, 1, 1 }), ones({ 3, 1, 1 }))
      the batch axes of float32[2, 1, 1] and float32[3, 1, 1] cannot be broadcast
    etude.random.dirichlet({})
      needs one concentration or more
    etude.dist.all_reduce("one")
      dist.all_reduce needs a number or a tensor, but got 'one'
  ]],
  data = [[
    data.tensors({})
      data.tensors needs a table of tensors
    data.tensors({ input = ones({ 2 }) }):map(3)
      map needs a data set and a function of a sample
    T.ToTensor()
      ToTensor is not needed
    data.MDSWriter({ out = folder, columns = {} })
      MDSWriter: columns gives each an encoding
    data.MDSWriter({ out = folder, columns = { a = "int" }, size_limit = 1 << 33 })
      MDSWriter: size_limit must be below 4 GiB
    write("int", 3)
      MDSWriter: a sample is a table of columns, not 3
    write("str", { a = "\xFF" })
      it is not UTF-8; the encoding bytes takes any string
    write("json", { a = { print } })
      JSON cannot hold
    write("pil", { a = ones({ 3, 2, 2 }) })
      uint8[1 to 4 channels, height, width]
    write("ndarray", { a = 3 })
      axes that is not empty
    data.Streaming({ ["local"] = folder })
      Streaming has no option local
    data.Streaming({ remote = folder, channels = 1 })
      Streaming: channels and ignore_index need a transform
    data.Streaming({})
      Streaming needs either a remote
    data.Table(csv, { target = "y", columns = { "x" }, ignore = { "z" } })
      takes columns or ignore, but not both
    data.Table(csv, { target = "y", ignore = { "x", "z" } })
      there is no column to learn from
    data.Table(csv, { target = "x", like = data.Table(csv, { target = "y" }) })
      like has the target 'y', not 'x'
    data.Table(csv, { ignore = { "z" }, like = data.Table(csv, { target = "y" }) })
      like settles what the columns are, so leave out ignore
  ]],
  serving = [[
    etude.trace(3, 4)
      needs a module and an example batch, but got 3 and 4
    etude.save_model(folder, 3)
      a model is needed, but got 3
    etude.save_model(folder, etude.Regressor(nn.Linear(1, 1)))
      give the option dataset, or example with a batch
    etude.save_model(folder, nn.Linear(1, 1), { preprocessing = { kind = "sound" } })
      'image', 'table' or 'text', but has 'sound'
  ]],
  ["methods and models"] = [[
    etude.algorithms.EMA():get_training_model(nn.ReLU())
      EMA: get_training_model takes the model that the run trains
    etude.functional.smooth_labels(3, 4)
      smooth_labels needs logits of shape [batch, classes, ...]
    etude.models.bert({ hidden_size = 10, num_attention_heads = 4 })
      hidden_size, 10, must be a multiple of num_attention_heads, 4
    etude.models.gpt2({ n_embd = 6, n_head = 2, positions = "rotary" })
      need an even n_embd / n_head, but it is 3
  ]],
}

for area, lines in pairs(MISTAKES) do
  describe("a mistake with " .. area, function()
    local scratch, names
    setup(function()
      scratch = command.temporary_folder()
      local own = {
        folder = scratch.path .. "/out",
        csv = scratch:write("rows.csv", "x,z,y\n1,5,a\n2,4,b\n3,7,a\n"),
      }
      function own.write(encoding, sample)
        local options = { out = scratch.path .. "/" .. encoding, columns = { a = encoding } }
        local writer <close> = etude.data.MDSWriter(options)
        writer:write(sample)
      end
      names = setmetatable(own, { __index = NAMES })
    end)
    teardown(function()
      scratch:remove()
    end)

    for source, message in lines:gmatch(" *([^\n]+)\n *([^\n]+)\n") do
      it("is explained: " .. source, function()
        local mistake = assert(load("return " .. source, "=mistake", "t", names))
        local done, problem = pcall(mistake)
        assert.is_false(done)
        assert.matches(message, tostring(problem), 1, true)
      end)
    end
  end)
end
