---Refuses to resume a run on other files. It would hand back the old model under new class names,
---or score it on images that it has trained on.
local etude = require("etude")

local FNV_PRIME = 0x100000001b3

local SameData = etude.callback("SameData", { dataset = etude.option.any({ required = true }) })

---Leaves the folders out, so that the data may be moved.
---@param dataset etude.ImageDataset
---@return integer
local function fingerprint_of(dataset)
  local names = { table.concat(dataset.classes or {}, "/") }
  for index = 1, #dataset do
    table.insert(names, dataset:name(index):match("[^/]*$"))
  end
  local fingerprint = 0
  for character in table.concat(names, "/"):gmatch(".") do
    fingerprint = (fingerprint ~ character:byte()) * FNV_PRIME
  end
  return fingerprint
end

---@param state etude.State
function SameData:after_load(state)
  local fingerprint = fingerprint_of(self.options.dataset)
  if self.fingerprint and self.fingerprint ~= fingerprint then
    local message = "the run '%s' has trained on other files or classes; give another run_name"
    etude.fail(message, state.run_name)
  end
  self.fingerprint = fingerprint
end

return SameData
