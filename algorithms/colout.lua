local batches = require("etude.algorithms.parts.batches")
local etude = require("etude")
local option = etude.option

local CUTS = {
  p_row = option.number({ default = 0.15, min = 0, max = 1, doc = "The share of rows cut." }),
  p_col = option.number({ default = 0.15, min = 0, max = 1, doc = "The share of columns cut." }),
  resize_target = option.custom("true, false or 'auto'", function(value)
    if type(value) == "boolean" or value == "auto" then
      return value
    end
  end, {
    default = "auto",
    doc = "Cut the target too; 'auto' does so if it has the images' height and width.",
  }),
}

---@param side integer
---@param dropped number
---@return etude.Tensor positions In rising order.
local function draw_survivors(side, dropped)
  local count = math.max(math.floor((1 - dropped) * side), 1)
  return (etude.randperm(side):narrow(1, 1, count):sort())
end

---@param owner string
---@param images etude.Tensor
---@param target any
---@param options table
---@return etude.Tensor images
---@return any target
local function cut(owner, images, target, options)
  local is_mask = batches.is_mask(target, images)
  if options.resize_target == true and not is_mask then
    etude.fail(
      "%s: resize_target needs a target with the height and width of the images, %s, but got %s",
      owner,
      images:describe(),
      etude.is_tensor(target) and target:describe() or "no tensor"
    )
  end
  local rows = draw_survivors(images:size(-2), options.p_row)
  local columns = draw_survivors(images:size(-1), options.p_col)
  if is_mask and options.resize_target then
    target = target:index_select(-2, rows):index_select(-1, columns)
  end
  return images:index_select(-2, rows):index_select(-1, columns), target
end

---Drops random rows and columns of the images, which makes them smaller (Stephenson, MosaicML).
---@class ColOut: etude.Algorithm
---@field _step? table
---@overload fun(options?: table): ColOut
local ColOut = etude.algorithm("ColOut", {
  p_row = CUTS.p_row,
  p_col = CUTS.p_col,
  resize_target = CUTS.resize_target,
  batch = option.boolean({
    default = true,
    doc = "Cut a whole batch alike. If false, the loader's threads cut each sample in its own way.",
  }),
  input_key = batches.INPUT_KEY,
  target_key = batches.TARGET_KEY,
}, { phase = "thin" })

function ColOut:setup()
  local options = self.options
  if options.batch then
    return
  elseif options.resize_target == false then
    etude.fail("ColOut: with batch = false a mask always follows, so leave out resize_target")
  end
  self._step = etude.data.transforms.ColOut(options.p_row, options.p_col)
end

---@param state etude.State
---@return boolean acted
function ColOut:fit_start(state)
  return self._step ~= nil and state:insert_transform(self._step)
end

---@param state etude.State
---@return boolean acted
function ColOut:after_dataloader(state)
  if self._step then
    return false
  end
  local batch, options = state.batch, self.options
  local images = batches.tensor_field("ColOut", batch, options.input_key)
  batches.check_images("ColOut", images)
  batch[options.input_key], batch[options.target_key] =
    etude.scope(cut, "ColOut", images, batch[options.target_key], options)
  return true
end

ColOut.functional = {}

---@param images etude.Tensor A batch, or one image.
---@param target? etude.Tensor
---@param options? table
---@return etude.Tensor images
---@return etude.Tensor? target
---@overload fun(images: etude.Tensor, options?: table): etude.Tensor
function ColOut.functional.colout_batch(images, target, options)
  if options == nil and not etude.is_tensor(target) then
    target, options = nil, target --[[@as table]]
  end
  options = option.resolve("colout_batch", CUTS, options)
  batches.check_images("colout_batch", images, true)
  return etude.scope(cut, "colout_batch", images, target, options)
end

return ColOut
