#include "images/image_cache.h"

#include <stdatomic.h>
#include <string.h>

typedef struct kept_picture {
  etude_pixels image, mask;
  int32_t memory[]; /* the mask's, and then the image's */
} kept_picture;

struct etude_image_cache {
  const etude_allocator *allocator;
  int64_t samples;
  atomic_size_t room;
  _Atomic(kept_picture *) kept[];
};

etude_image_cache *etude_image_cache_new(const etude_allocator *allocator, int64_t samples,
                                         size_t max_bytes) {
  etude_image_cache *cache =
      etude_allocate(allocator, 1, sizeof *cache + (size_t)samples * sizeof(void *));
  if (!cache) return NULL;
  cache->allocator = allocator;
  cache->samples = samples;
  atomic_init(&cache->room, max_bytes);
  return cache;
}

void etude_image_cache_free(etude_image_cache *cache) {
  if (!cache) return;
  for (int64_t i = 0; i < cache->samples; i++)
    etude_free(cache->allocator, atomic_load(&cache->kept[i]));
  etude_free(cache->allocator, cache);
}

bool etude_image_cache_find(etude_image_cache *cache, int64_t sample, etude_scratch *scratch,
                            etude_picture *out) {
  const kept_picture *kept = atomic_load(&cache->kept[sample]);
  if (!kept) return false;
  *out = etude_picture_of_pixels(scratch, &kept->image);
  out->mask = kept->mask;
  return true;
}

static bool take_room(etude_image_cache *cache, size_t bytes) {
  size_t room = atomic_load(&cache->room);
  while (room >= bytes)
    if (atomic_compare_exchange_weak(&cache->room, &room, room - bytes)) return true;
  return false;
}

static etude_pixels copy_to(uint8_t *memory, const etude_pixels *pixels) {
  etude_pixels copy = *pixels;
  copy.stride = (size_t)copy.width * (size_t)copy.depth;
  copy.data = memory;
  for (int y = 0; y < copy.height; y++)
    memcpy(etude_pixels_row(&copy, y), etude_pixels_row(pixels, y), copy.stride);
  return copy;
}

etude_status etude_image_cache_offer(etude_image_cache *cache, int64_t sample,
                                     etude_picture *picture) {
  const size_t pixels =
      (size_t)etude_picture_width(picture) * (size_t)etude_picture_height(picture);
  const size_t mask_bytes = picture->mask.data ? pixels * ETUDE_MASK_DEPTH : 0;
  const size_t bytes = sizeof(kept_picture) + mask_bytes + pixels * (size_t)picture->channels;
  if (!take_room(cache, bytes)) return ETUDE_OK;

  const etude_status status = etude_picture_edit(picture);
  kept_picture *kept = status ? NULL : etude_allocate(cache->allocator, 1, bytes);
  if (kept) {
    uint8_t *memory = (uint8_t *)kept->memory;
    if (picture->mask.data) kept->mask = copy_to(memory, &picture->mask);
    kept->image = copy_to(memory + mask_bytes, &picture->image);
    kept_picture *none = NULL; /* unless another loader of the same data set came first */
    if (atomic_compare_exchange_strong(&cache->kept[sample], &none, kept)) return ETUDE_OK;
  }
  etude_free(cache->allocator, kept);
  atomic_fetch_add(&cache->room, bytes);
  return status;
}
