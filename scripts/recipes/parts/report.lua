---Prints how a trained model does on held-out images, and which ones it gets most wrong.
local etude = require("etude")

local BATCH_SIZE = 64

local report = {}

---A name of a file or a class may hold anything, and must not steer the terminal.
---@param name string
---@return string
local function shown(name)
  return (name:gsub("%c", "?"))
end

---@param dataset etude.ImageDataset
---@param label integer
---@return string
local function class_name(dataset, label)
  return shown(dataset.classes and dataset.classes[label + 1] or tostring(label))
end

---@param part number
---@param whole number
---@return string
local function share(part, whole)
  return whole > 0 and ("%.3f"):format(part / whole) or "-"
end

---@param numbers number[]
---@return number
local function sum(numbers)
  local total = 0
  for _, number in ipairs(numbers) do
    total = total + number
  end
  return total
end

---@param heading string
---@param entries { index: integer, score: number, text: string }[] The lowest scores are shown.
---@param count integer
local function print_worst(heading, entries, count)
  table.sort(entries, function(a, b)
    return a.score < b.score or a.score == b.score and a.index < b.index
  end)
  for place = 1, math.min(count, #entries) do
    print((place == 1 and "\n" .. heading .. "\n" or "") .. entries[place].text)
  end
end

---@param dataset etude.ImageDataset
---@param confusion integer[][]
local function print_confusion(dataset, confusion)
  local cell = "%" .. #tostring(#dataset) + 1 .. "d"
  print("\nrecall, and how often each class was taken for each, in the order of the rows")
  for place, counts in ipairs(confusion) do
    local cells = {}
    for column, count in ipairs(counts) do
      cells[column] = cell:format(count)
    end
    local recall = share(counts[place], sum(counts))
    print(("%5s %s  %s"):format(recall, table.concat(cells), class_name(dataset, place - 1)))
  end
end

---@param model etude.Model
---@param dataset etude.ImageDataset
---@param count integer Of the mistakes to list.
function report.classes(model, dataset, count)
  local confusion, mistakes, index = etude.metrics.ConfusionMatrix(), {}, 0
  for batch in etude.data.Loader(dataset, { batch_size = BATCH_SIZE }):batches() do
    local logits = model:predict(batch)
    confusion:update(logits, batch)
    local labels, guesses = batch.target:totable(), logits:argmax(2):totable()
    for row, chances in ipairs(logits:softmax(2):totable()) do
      local label, guess = labels[row], guesses[row]
      index = index + 1
      if guess ~= label then
        local text = ("%.3f  %s: %s taken for %s"):format(
          chances[label + 1],
          shown(dataset:name(index)),
          class_name(dataset, label),
          class_name(dataset, guess)
        )
        table.insert(mistakes, { index = index, score = chances[label + 1], text = text })
      end
    end
  end
  print(("accuracy %.4f"):format(1 - #mistakes / #dataset))
  print_confusion(dataset, confusion:compute())
  print_worst("worst mistakes, with the probability of the true class", mistakes, count)
end

---@param dataset etude.ImageDataset
---@param confusion integer[][]
local function print_overlaps(dataset, confusion)
  print("\nintersection over union")
  for place, counts in ipairs(confusion) do
    local union = sum(counts) - counts[place]
    for _, others in ipairs(confusion) do
      union = union + others[place]
    end
    print(("%5s  %s"):format(share(counts[place], union), class_name(dataset, place - 1)))
  end
end

---@param model etude.Model
---@param dataset etude.ImageDataset Its images may differ in size.
---@param count integer Of the images to list.
function report.masks(model, dataset, count)
  local confusion, miou = etude.metrics.ConfusionMatrix({ ignore_index = -1 }), etude.metrics.MIoU()
  local images, index = {}, 0
  for batch in etude.data.Loader(dataset, { batch_size = 1 }):batches() do
    local logits = model:predict(batch)
    confusion:update(logits, batch)
    miou:update(logits, batch)
    index = index + 1
    local labelled = batch.target:ge(0):sum():item()
    if labelled > 0 then
      local right = logits:argmax(2):eq(batch.target):sum():item() / labelled
      local text = ("%.3f  %s"):format(right, shown(dataset:name(index)))
      table.insert(images, { index = index, score = right, text = text })
    end
  end
  print(("mIoU %.2f"):format(miou:compute()))
  print_overlaps(dataset, confusion:compute())
  print_worst("worst images, with the share of right pixels", images, count)
end

return report
