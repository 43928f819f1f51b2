---Makes the batches of an image data set, with as much as can be on the loader's threads.
local errors = require("etude.errors")
local native = require("etude.native")
local samples = require("etude.data.samples")

---Asks `read` for the head's result of each sample, and runs the tail on it.
---@param dataset etude.ImageDataset
---@param cursor etude.Cursor
---@param read fun(index: integer, row: integer): etude.Tensor, etude.Tensor?
---@return fun(): table<string, any>?
local function by_sample(dataset, cursor, read)
  local row, first_name, first_shape = 0, "", ""
  local next_batch = samples({
    get = function(_, index)
      row = row + 1
      local sample = dataset:_finish(index, cursor, read(index, row))
      local shape = sample.input:describe()
      if row == 1 then
        first_name, first_shape = dataset:name(index), shape
      elseif shape ~= first_shape then
        errors.fail(
          "%s comes out as %s, and %s as %s, but a batch needs one size; add "
            .. "Resize({ height, width }) to the transform, or a crop such as CenterCrop(size)",
          dataset:name(index),
          shape,
          first_name,
          first_shape
        )
      end
      return sample
    end,
  }, cursor)
  return function()
    row = 0
    return next_batch()
  end
end

---@param dataset etude.ImageDataset
---@param cursor etude.Cursor
---@param loader etude.Loader
---@return function next_batch
---@return etude.Prefetcher? state
---@return etude.Prefetcher? closing
return function(dataset, cursor, loader)
  local source, chain = dataset:_open(), dataset._chain
  local may_differ = not chain:is_uniform(dataset._pictures.paths == nil)
  if may_differ and (#chain.tail > 0 or loader.batch_size == 1) then
    return by_sample(dataset, cursor, function(index)
      return native.image_sample(source, index, cursor)
    end)
  end

  local prefetcher = source:prefetch(cursor, loader.num_workers, loader.timeout)
  if #chain.tail == 0 then
    return prefetcher.next, prefetcher, prefetcher
  end
  local heads
  local next_batch = by_sample(dataset, cursor, function(_, row)
    return heads.input:select(1, row),
      dataset._pictures.has_masks and heads.target:select(1, row) or nil
  end)
  local function next_finished()
    heads = prefetcher:next()
    return heads and next_batch()
  end
  return next_finished, prefetcher, prefetcher
end
