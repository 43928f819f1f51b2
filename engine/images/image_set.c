#include "images/image_set.h"

#include "formats/input_file.h"
#include "images/decode.h"
#include "images/image_file.h"

#include <string.h>

enum { CIFAR_SIDE = 32, CIFAR_PLANE = CIFAR_SIDE * CIFAR_SIDE, CIFAR_LEVELS = 3 * CIFAR_PLANE };

static etude_status out_of_memory(etude_error *error) {
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a data set of images");
}

etude_image_set *etude_image_set_new(const etude_allocator *allocator, int channels) {
  etude_image_set *set = etude_allocate(allocator, 1, sizeof *set);
  if (!set) return NULL;
  *set = (etude_image_set){allocator, 1, channels, .ignore_index = ETUDE_MASK_IGNORED};
  return set;
}

void etude_image_set_release(etude_image_set *set) {
  if (!set || --set->references > 0) return;
  for (size_t i = 0; i < set->entries.count; i++)
    etude_free(set->allocator, set->entries.items[i].path); /* the mask's path is in that block */
  etude_free(set->allocator, set->entries.items);
  if (set->idx.elements)
    etude_idx_release(set->allocator, &set->idx);
  else
    etude_free(set->allocator, set->levels.items);
  etude_free(set->allocator, set);
}

etude_status etude_image_set_add_file(etude_image_set *set, etude_error *error, const char *path,
                                      const char *mask_path) {
  const size_t path_bytes = strlen(path) + 1;
  const size_t mask_bytes = mask_path ? strlen(mask_path) + 1 : 0;
  if (!ETUDE_RESERVE(set->allocator, &set->entries, 1)) return out_of_memory(error);
  char *paths = etude_allocate(set->allocator, path_bytes + mask_bytes, 1);
  if (!paths) return out_of_memory(error);
  set->entries.items[set->entries.count++] = (etude_image_entry){
      .path = memcpy(paths, path, path_bytes),
      .mask_path = mask_path ? memcpy(paths + path_bytes, mask_path, mask_bytes) : NULL,
  };
  return ETUDE_OK;
}

/* A record has its labels, and then a red, a green and a blue plane. */
static etude_status read_records(etude_image_set *set, etude_error *error, etude_input_file *file,
                                 const char *path, int label_bytes, int classes) {
  uint8_t record[2 + CIFAR_LEVELS];
  const size_t record_bytes = (size_t)label_bytes + CIFAR_LEVELS;
  for (size_t count = 0;; count++) {
    size_t got = 0;
    ETUDE_TRY(etude_input_file_read(file, record, record_bytes, &got));
    if (got == 0 && count > 0) return ETUDE_OK;
    if (got < record_bytes || record[label_bytes - 1] >= classes)
      return etude_fail(error, ETUDE_ERR_DATA,
                        "%s: record %zu %s, so this is no sound file of CIFAR-%d's binary version",
                        path, count + 1, got < record_bytes ? "is cut short" : "has a wrong label",
                        classes);
    if (!ETUDE_RESERVE(set->allocator, &set->entries, 1) ||
        !ETUDE_RESERVE(set->allocator, &set->levels, CIFAR_LEVELS))
      return out_of_memory(error);

    const uint8_t *planes = record + label_bytes;
    uint8_t *levels = set->levels.items + set->levels.count;
    for (int i = 0; i < CIFAR_PLANE; i++)
      for (int channel = 0; channel < 3; channel++)
        levels[3 * i + channel] = planes[channel * CIFAR_PLANE + i];
    set->levels.count += CIFAR_LEVELS;
    set->entries.items[set->entries.count++] = (etude_image_entry){.label = planes[-1]};
  }
}

etude_status etude_image_set_add_cifar(etude_image_set *set, etude_error *error, const char *path,
                                       int label_bytes, int classes) {
  etude_input_file *file = NULL;
  ETUDE_TRY(etude_input_file_open(set->allocator, error, path, &file));
  set->width = set->height = CIFAR_SIDE;
  const etude_status status = read_records(set, error, file, path, label_bytes, classes);
  etude_input_file_close(file);
  return status;
}

static etude_status take_idx(etude_image_set *set, etude_error *error, etude_idx *images,
                             const etude_idx *labels) {
  if (images->type != ETUDE_IDX_UINT8 || images->rank != 3 || labels->rank != 1 ||
      labels->type >= ETUDE_IDX_FLOAT32 || labels->shape[0] != images->shape[0])
    return etude_fail(error, ETUDE_ERR_DATA,
                      "a transform needs N x H x W unsigned bytes, and N integer labels");
  ETUDE_TRY(etude_check_image_size(error, images->shape[2], images->shape[1]));
  if (!ETUDE_RESERVE(set->allocator, &set->entries, images->shape[0])) return out_of_memory(error);

  for (int64_t i = 0; i < images->shape[0]; i++)
    set->entries.items[set->entries.count++] =
        (etude_image_entry){.label = (int64_t)etude_idx_element(labels, i)};
  set->height = (int)images->shape[1];
  set->width = (int)images->shape[2];
  set->levels.items = images->elements;
  set->levels.count = set->levels.capacity = images->bytes;
  set->idx = *images;
  *images = (etude_idx){0};
  return ETUDE_OK;
}

etude_status etude_image_set_add_idx(etude_image_set *set, etude_error *error,
                                     const char *images_path, const char *labels_path) {
  etude_idx images = {0};
  etude_idx labels = {0};
  etude_status status = etude_idx_read(set->allocator, error, labels_path, &labels);
  if (!status) status = etude_idx_read(set->allocator, error, images_path, &images);
  if (!status)
    status = etude_blame_file(error, images_path, take_idx(set, error, &images, &labels));
  etude_idx_release(set->allocator, &images);
  etude_idx_release(set->allocator, &labels);
  return status;
}

static etude_status take_mask(const etude_image_set *set, const etude_encoded_image *encoded,
                              etude_picture *picture) {
  etude_error *error = picture->scratch->error;
  const etude_pixels *image = &picture->image;
  if (encoded->width != image->width || encoded->height != image->height)
    return etude_fail(error, ETUDE_ERR_DATA,
                      "the mask is %d wide and %d high, but its image is %d wide and %d high",
                      encoded->width, encoded->height, image->width, image->height);
  ETUDE_TRY(etude_decode_mask(picture->scratch, encoded, &picture->mask));

  int32_t *values = etude_mask_row(&picture->mask, 0);
  const int count = image->width * image->height;
  const int32_t ignore_index = set->ignore_index;
  int32_t highest = 0;
  for (int i = 0; i < count; i++) {
    values[i] = values[i] == ignore_index ? ETUDE_MASK_IGNORED : values[i];
    highest = values[i] > highest ? values[i] : highest;
  }
  if (set->classes > 0 && highest >= set->classes)
    return etude_fail(error, ETUDE_ERR_DATA,
                      "the mask holds %d, but the classes run from 0 to %d; if that marks pixels "
                      "without a label, set ignore_index = %d",
                      highest, set->classes - 1, highest);
  return ETUDE_OK;
}

etude_status etude_image_set_open(const etude_image_set *set, int64_t entry, etude_scratch *scratch,
                                  etude_picture *out) {
  const etude_image_entry *paths = &set->entries.items[entry];
  if (!paths->path) {
    const size_t stride = (size_t)set->width * (size_t)set->channels;
    uint8_t *levels = set->levels.items + (size_t)entry * stride * (size_t)set->height;
    const etude_pixels image = {set->width, set->height, set->channels, stride, levels};
    *out = etude_picture_of_pixels(scratch, &image);
    return ETUDE_OK;
  }

  etude_encoded_image encoded;
  ETUDE_TRY(etude_load_image_file(scratch, paths->path, &encoded));
  *out = etude_picture_of_encoded(scratch, &encoded, set->channels);
  if (!paths->mask_path) return ETUDE_OK;
  ETUDE_TRY(etude_load_image_file(scratch, paths->mask_path, &encoded));
  return etude_blame_file(scratch->error, paths->mask_path, take_mask(set, &encoded, out));
}
