-- Tiny IDX data, and a run that records the images that its model gets.
local etude = require("etude")

local image_runs = {}

-- In each of the images a pixel's level is its number in reading order, from 0.
function image_runs.ramps(folder, count, height, width, options)
  local levels = {}
  for pixel = 1, height * width do
    levels[pixel] = string.char((pixel - 1) % 256)
  end
  local images = string.pack(">I4I4I4I4", 0x803, count, height, width)
    .. table.concat(levels):rep(count)
  local labels = string.pack(">I4I4", 0x801, count) .. ("\0"):rep(count)
  return etude.data.idx(folder:write("images", images), folder:write("labels", labels), options)
end

local Recorder = etude.model("Recorder")

function Recorder:init()
  self.weight = etude.nn.Parameter(etude.zeros({ 1 }))
  self.seen = { train = {}, eval = {}, targets = {} }
end

function Recorder:forward(batch)
  local levels = (batch.input * 255):round():long():totable()
  local seen = self.seen[self.training and "train" or "eval"]
  table.move(levels, 1, #levels, #seen + 1, seen)
  if self.training then
    table.insert(self.seen.targets, batch.target:totable())
  end
  return self.weight * 1
end

function Recorder:loss(outputs)
  return outputs:sum()
end

-- Returns a Trainer that trains and evaluates on one loader, and the levels of what it has seen.
function image_runs.trainer(dataset, algorithms, options)
  local model = Recorder()
  local loader = etude.data.Loader(dataset, options or { batch_size = #dataset })
  local trainer = etude.Trainer({
    model = model,
    train_dataloader = loader,
    eval_dataloader = loader,
    max_duration = "1ep",
    algorithms = algorithms,
    seed = 0,
  })
  return trainer, model.seen
end

return image_runs
