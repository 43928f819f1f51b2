#include "base/layout.h"

#include <inttypes.h>
#include <stdio.h>

/* Unsigned, because a shape is checked for size only after it has a layout. */
static etude_layout dense_in_order(etude_dtype dtype, int rank, const int64_t *shape,
                                   const int *axes) {
  etude_layout layout = {.dtype = dtype, .rank = rank};
  uint64_t stride = 1;
  for (int i = rank - 1; i >= 0; i--) {
    const int axis = axes[i];
    layout.shape[axis] = shape[axis];
    layout.strides[axis] = (int64_t)stride;
    if (shape[axis] > 1) stride *= (uint64_t)shape[axis];
  }
  return layout;
}

etude_layout etude_row_major(etude_dtype dtype, int rank, const int64_t *shape) {
  static const int axes[ETUDE_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
  return dense_in_order(dtype, rank, shape, axes);
}

etude_layout etude_channels_last(etude_dtype dtype, int rank, const int64_t *shape) {
  int axes[ETUDE_MAX_RANK] = {0};
  for (int i = 1; i < rank; i++) axes[i] = i + 1 < rank ? i + 1 : 1;
  return dense_in_order(dtype, rank, shape, axes);
}

void etude_memory_order(const etude_layout *layout, int *axes) {
  /* Axes that take no room have no order of their own, so they keep their place. */
  int places[ETUDE_MAX_RANK];
  int count = 0;
  for (int axis = 0; axis < layout->rank; axis++) {
    axes[axis] = axis;
    if (layout->shape[axis] <= 1 || layout->strides[axis] == 0) continue;
    int at = count;
    places[count++] = axis;
    for (; at > 0 && layout->strides[axes[places[at - 1]]] < layout->strides[axis]; at--)
      axes[places[at]] = axes[places[at - 1]];
    axes[places[at]] = axis;
  }
}

etude_layout etude_dense_like(const etude_layout *model, etude_dtype dtype, const int64_t *shape) {
  int axes[ETUDE_MAX_RANK] = {0};
  etude_memory_order(model, axes);
  return dense_in_order(dtype, model->rank, shape, axes);
}

int64_t etude_numel(const etude_layout *layout) {
  int64_t count = 1;
  for (int axis = 0; axis < layout->rank; axis++) count *= layout->shape[axis];
  return count;
}

bool etude_same_shape(const etude_layout *a, const etude_layout *b) {
  if (a->rank != b->rank) return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->shape[axis] != b->shape[axis]) return false;
  return true;
}

bool etude_same_placement(const etude_layout *a, const etude_layout *b) {
  if (!etude_same_shape(a, b)) return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis]) return etude_numel(a) == 0;
  return true;
}

bool etude_is_row_major(const etude_layout *layout) {
  const etude_layout dense = etude_row_major(layout->dtype, layout->rank, layout->shape);
  return etude_same_placement(layout, &dense);
}

bool etude_is_channels_last(const etude_layout *layout) {
  const etude_layout dense = etude_channels_last(layout->dtype, layout->rank, layout->shape);
  return etude_same_placement(layout, &dense);
}

bool etude_is_dense(const etude_layout *layout) {
  const etude_layout dense = etude_dense_like(layout, layout->dtype, layout->shape);
  return etude_same_placement(layout, &dense);
}

etude_description etude_describe(const etude_layout *layout) {
  etude_description description;
  char *at = description.text;
  const char *const end = description.text + sizeof description.text;
  at += snprintf(at, (size_t)(end - at), "%s[", etude_dtype_names[layout->dtype]);
  for (int axis = 0; axis < layout->rank; axis++)
    at += snprintf(at, (size_t)(end - at), "%s%" PRId64, axis ? ", " : "", layout->shape[axis]);
  (void)snprintf(at, (size_t)(end - at), "]");
  return description;
}
