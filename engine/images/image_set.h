/* The images that data sets draw on: files, or small images of one size that are all in memory. */
#ifndef ETUDE_IMAGES_IMAGE_SET_H
#define ETUDE_IMAGES_IMAGE_SET_H

#include "formats/idx.h"
#include "images/picture.h"

typedef struct etude_image_entry {
  char *path, *mask_path; /* NULL if there is none */
  int64_t label;          /* as the file of an image in memory gives it */
} etude_image_entry;

/** Fill it before a source shares it. */
typedef struct etude_image_set {
  const etude_allocator *allocator;
  int references; /* 1 when new; changed only on the context's thread */
  int channels;
  ETUDE_LIST(etude_image_entry) entries;
  int width, height;          /* of the images in memory */
  ETUDE_LIST(uint8_t) levels; /* theirs, one image after the other */
  etude_idx idx;              /* owns the levels, if they are an IDX file's */
  int32_t ignore_index;       /* the value in masks that becomes ETUDE_MASK_IGNORED */
  int32_t classes;            /* other values in masks must be below it, unless it is 0 */
} etude_image_set;

/** Returns NULL if out of memory. */
etude_image_set *etude_image_set_new(const etude_allocator *allocator, int channels);

/** Drops one reference. Accepts NULL. */
void etude_image_set_release(etude_image_set *set);

/** Opens nothing yet. `mask_path` may be NULL. */
etude_status etude_image_set_add_file(etude_image_set *set, etude_error *error, const char *path,
                                      const char *mask_path);

/** Reads one of CIFAR's binary files, where each image follows `label_bytes` labels. It keeps the
 *  last of those, which must be below `classes`. */
etude_status etude_image_set_add_cifar(etude_image_set *set, etude_error *error, const char *path,
                                       int label_bytes, int classes);

/** Fills an empty set of one channel from a pair of IDX files. */
etude_status etude_image_set_add_idx(etude_image_set *set, etude_error *error,
                                     const char *images_path, const char *labels_path);

/** Starts a picture of one entry. Several threads may call it at once. */
etude_status etude_image_set_open(const etude_image_set *set, int64_t entry, etude_scratch *scratch,
                                  etude_picture *out);

#endif
