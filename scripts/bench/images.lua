-- etude run images.lua FOLDER train|eval|RandAugment|AugMix SECONDS
-- Prints the images that ImageNet's usual chain delivers in a second of processor time.
local etude = require("etude")
local data, transforms = etude.data, etude.data.transforms

local folder, chain, seconds = arg[1], arg[2], tonumber(arg[3])
local normalize = transforms.Normalize({ 0.485, 0.456, 0.406 }, { 0.229, 0.224, 0.225 })
local chains = {
  train = { transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), normalize },
  eval = { transforms.Resize(256), transforms.CenterCrop(224), normalize },
}
for _, method in ipairs({ "RandAugment", "AugMix" }) do
  chains[method] = { chains.train[1], chains.train[2], transforms[method](), normalize }
end
local dataset = data.ImageFolder(folder, { transform = assert(chains[chain]) })
local loader = data.Loader(dataset, { batch_size = 32, shuffle = true })

local function run_epoch()
  for _ in loader:batches() do
    etude.flush()
  end
end

run_epoch()
local start, images = os.clock(), 0
repeat
  run_epoch()
  images = images + #dataset
until os.clock() - start >= seconds
print(("%.0f"):format(images / (os.clock() - start)))
