/* Keeps decoded pictures until it is full, and evicts none: each epoch visits every sample once,
 * so no other choice would be hit more often. Several threads may use it at once. */
#ifndef ETUDE_IMAGES_IMAGE_CACHE_H
#define ETUDE_IMAGES_IMAGE_CACHE_H

#include "images/picture.h"

typedef struct etude_image_cache etude_image_cache;

/** Returns NULL if out of memory. */
etude_image_cache *etude_image_cache_new(const etude_allocator *allocator, int64_t samples,
                                         size_t max_bytes);

/** Accepts NULL. */
void etude_image_cache_free(etude_image_cache *cache);

/** If it has the sample, starts a picture that borrows it. */
bool etude_image_cache_find(etude_image_cache *cache, int64_t sample, etude_scratch *scratch,
                            etude_picture *out);

/** Keeps a copy of the picture if there is room. Only decoding it can fail. */
etude_status etude_image_cache_offer(etude_image_cache *cache, int64_t sample,
                                     etude_picture *picture);

#endif
