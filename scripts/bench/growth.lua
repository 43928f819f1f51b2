---etude run growth.lua BATCH BLOCKS SAMPLES LENGTH: prints the quickest step's milliseconds and the
---engine's MiB, for a ResNet with so many blocks in a stage. With a LENGTH, for attention instead.
local etude = require("etude")
local plain = require("models.plain")

local STEPS = 8

---@param position integer
---@return integer
local function count_at(position)
  return assert(math.tointeger(arg[position]))
end

local batch_size, blocks, samples = count_at(1), count_at(2), count_at(3)
local length = arg[4] and count_at(4)
local least, last_end = math.huge, etude.now()

local function note_step()
  etude.synchronize()
  local now = etude.now()
  least, last_end = math.min(least, now - last_end), now
end

if length then
  local x = etude.randn({ 1, 2, length, 64 }):requires_grad()
  for _ = 1, STEPS do
    etude.scope(function()
      etude.attention(x, x, x, { causal = true }):sum():backward()
    end)
    note_step()
  end
else
  local data = etude.data.tensors({
    input = etude.randn({ samples, 3, 32, 32 }),
    target = etude.randint(0, 10, { samples }),
  })
  etude
    .Trainer({
      model = plain.resnet(blocks),
      train_dataloader = etude.data.Loader(data, { batch_size = batch_size, shuffle = true }),
      max_duration = etude.Time(STEPS, "ba"),
      callbacks = { batch_end = note_step },
      progress_bar = false,
    })
    :fit()
end
local stats = etude.stats()
print(1e3 * least, (stats.arena_bytes + stats.pool_bytes) / 2 ^ 20)
