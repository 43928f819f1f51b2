---One metric of one run, in memory that does not grow with the run. Neighbouring points share a
---bucket, which keeps their mean and their extremes, so that no spike is lost.

---@class etude.cli.Point
---@field step number
---@field time number
---@field value number

---@class etude.cli.Bucket
---@field points integer All that fell in it.
---@field finite integer
---@field mean etude.cli.Point Of the finite points.
---@field low? etude.cli.Point
---@field high? etude.cli.Point
---@field non_finite? etude.cli.Point The first.

---@class etude.cli.Series
---@field buckets etude.cli.Bucket[]
---@field bucket_points integer How many points fill a bucket.
---@field last etude.cli.Point
---@field non_finite integer How many points are.
local Series = {}
Series.__index = Series

local MOST_BUCKETS = 256

---@return etude.cli.Series
function Series.new()
  return setmetatable({ buckets = {}, bucket_points = 1, non_finite = 0 }, Series)
end

---@param value number
---@return boolean
function Series.is_finite(value)
  return math.abs(value) < math.huge
end

---Takes in `count` finite points. Weighing both sides, unlike summing, cannot overflow.
---@param bucket etude.cli.Bucket
---@param count integer
---@param mean etude.cli.Point
---@param low etude.cli.Point
---@param high etude.cli.Point
local function absorb(bucket, count, mean, low, high)
  bucket.finite = bucket.finite + count
  local own, share = bucket.mean, count / bucket.finite
  own.step = own.step * (1 - share) + mean.step * share
  own.time = own.time * (1 - share) + mean.time * share
  own.value = own.value * (1 - share) + mean.value * share
  if not bucket.low or low.value < bucket.low.value then
    bucket.low = low
  end
  if not bucket.high or high.value > bucket.high.value then
    bucket.high = high
  end
end

---@private
function Series:merge_pairs()
  local merged = {}
  for index = 1, #self.buckets, 2 do
    local bucket, other = self.buckets[index], self.buckets[index + 1]
    bucket.points = bucket.points + other.points
    bucket.non_finite = bucket.non_finite or other.non_finite
    if other.finite > 0 then
      absorb(bucket, other.finite, other.mean, other.low, other.high)
    end
    merged[#merged + 1] = bucket
  end
  self.buckets, self.bucket_points = merged, 2 * self.bucket_points
end

---@param point etude.cli.Point
function Series:add(point)
  local bucket = self.buckets[#self.buckets]
  if not bucket or bucket.points == self.bucket_points then
    if #self.buckets == MOST_BUCKETS then
      self:merge_pairs()
    end
    bucket = { points = 0, finite = 0, mean = { step = 0, time = 0, value = 0 } }
    self.buckets[#self.buckets + 1] = bucket
  end

  self.last, bucket.points = point, bucket.points + 1
  if Series.is_finite(point.value) then
    absorb(bucket, 1, point, point, point)
  else
    self.non_finite, bucket.non_finite = self.non_finite + 1, bucket.non_finite or point
  end
end

return Series
