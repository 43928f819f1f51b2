---@meta
---The bindings in lua/bindings/images.c and image_sets.c.

---@class etude.native
local native = {}

---Image files, or images in memory. Entries count from 1.
---@class etude.ImageSet
local ImageSet = {}

---@param path string
---@param mask_path? string
---@return integer entry
function ImageSet:add_file(path, mask_path) end

---@param path string
---@param classes integer 10 or 100.
function ImageSet:add_cifar(path, classes) end

---@param images_path string
---@param labels_path string
function ImageSet:add_idx(images_path, labels_path) end

---@return integer[] labels Those that came with the images in memory.
function ImageSet:labels() end

---Raises if the entry has a mask that does not suit it.
---@param entry integer
---@return integer height
---@return integer width
function ImageSet:size_of(entry) end

---Adds the mask's pixels of label i to counts[i + 1].
---@param entry integer
---@param counts table<integer, integer>
function ImageSet:count_mask(entry, counts) end

---@param channels integer
---@param ignore_index? integer The value in masks that becomes -1.
---@param classes? integer Other values in masks must be below it.
---@return etude.ImageSet
function native.new_image_set(channels, ignore_index, classes) end

---@param path string
---@param thorough boolean Go through all of its data, and not just the two ends.
---@return string? fault It starts with the path.
---@return boolean? is_other Whether it is no image of any format.
function native.image_file_fault(path, thorough) end

---@param path string
---@return string? identity The same by whatever links it is reached; nil if it is no folder.
function native.folder_identity(path) end

---@param set etude.ImageSet
---@param entries integer[]
---@param labels? integer[]
---@param steps etude.NativeStep[]
---@param cache_bytes integer
---@return etude.Source
function native.open_images(set, entries, labels, steps, cache_bytes) end

---@param source etude.Source From open_images.
---@param index integer
---@param draws etude.Cursor|integer The epoch, or else a random key.
---@return etude.Tensor image
---@return etude.Tensor? mask
function native.image_sample(source, index, draws) end

---Rounds the image to 8 bits, and runs the steps.
---@param image etude.Tensor
---@param mask? etude.Tensor
---@param steps etude.NativeStep[]
---@param draws etude.Cursor|integer
---@param index integer The sample's.
---@param stage integer Tells apart the calls for one sample.
---@return etude.Tensor image
---@return etude.Tensor? mask
function native.transform_image(image, mask, steps, draws, index, stage) end

---@param path string
---@return etude.Tensor mask int32
function native.read_mask(path) end
