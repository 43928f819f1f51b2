/* Checks of what a host passes in. */
#include "api/api.h"
#include "base/budget.h"

#include <inttypes.h>
#include <string.h>

enum { LARGEST_STRUCT_BYTES = 4096 };

static const double LARGEST_TENSOR_BYTES = 0x1p60;

etude_status etude_check_pointers(etude_error *error, const char *function, const char *names,
                                  const void *const *pointers, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const size_t length = strcspn(names, ",");
    if (!pointers[i])
      return etude_fail(error, ETUDE_ERR_ARGUMENT, "%s: %.*s is NULL", function, (int)length,
                        names);
    names += length + strspn(names + length, ", ");
  }
  return ETUDE_OK;
}

static etude_status read_size(etude_error *error, const char *type, const void *given,
                              size_t *size) {
  memcpy(size, given, sizeof *size);
  if (*size > sizeof *size && *size <= LARGEST_STRUCT_BYTES) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_ARGUMENT, "%s.size is %zu; set it to sizeof(%s)", type, *size,
                    type);
}

etude_status etude_read_sized(etude_error *error, const char *type, const void *given, void *own,
                              size_t bytes) {
  size_t size = 0;
  memset(own, 0, bytes);
  if (!given) return ETUDE_OK;
  ETUDE_TRY(read_size(error, type, given, &size));
  memcpy(own, given, size < bytes ? size : bytes);
  for (size_t at = bytes; at < size; at++)
    if (((const char *)given)[at])
      return etude_fail(error, ETUDE_ERR_ARGUMENT, "%s has a field set that Etude %s lacks", type,
                        etude_version());
  return ETUDE_OK;
}

etude_status etude_write_sized(etude_error *error, const char *type, void *given, const void *own,
                               size_t bytes) {
  size_t size = 0;
  ETUDE_TRY(read_size(error, type, given, &size));
  memset(given, 0, size);
  memcpy(given, own, size < bytes ? size : bytes);
  memcpy(given, &size, sizeof size);
  return ETUDE_OK;
}

etude_status etude_check_layout(etude_error *error, const char *what, etude_dtype dtype, int rank,
                                const int64_t *shape, etude_layout *out) {
  if ((unsigned)dtype >= ETUDE_DTYPE_COUNT)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "%s: there is no type %d", what, (int)dtype);
  if (rank < 0 || rank > ETUDE_MAX_RANK)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "%s: the rank is %d, but must be from 0 to %d",
                      what, rank, ETUDE_MAX_RANK);
  if (rank && !shape) return etude_fail(error, ETUDE_ERR_ARGUMENT, "%s: the shape is NULL", what);

  double bytes = (double)etude_dtype_bytes(dtype);
  for (int axis = 0; axis < rank; axis++) {
    if (shape[axis] > 1) bytes *= (double)shape[axis];
    if (shape[axis] < 0 || bytes > LARGEST_TENSOR_BYTES)
      return etude_fail(error, ETUDE_ERR_ARGUMENT, "%s: shape[%d] cannot be %" PRId64, what, axis,
                        shape[axis]);
  }
  *out = etude_row_major(dtype, rank, shape);
  return ETUDE_OK;
}

etude_status etude_choose_allocator(etude_error *error, const etude_allocator *given, size_t limit,
                                    etude_allocator *out) {
  if (given && !(given->allocate && given->release))
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "an allocator needs both of its functions");
  if (etude_budget_open(given ? given : &etude_system_allocator, limit, out)) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a memory limit");
}
