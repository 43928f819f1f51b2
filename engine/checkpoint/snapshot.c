#include "checkpoint/snapshot.h"

#include "tensor/context.h"
#include "tensor/transfer.h"

#include <string.h>

/* A float is not finite if all the bits of its exponent are set. Without a branch, and in the
 * float's own width, the loop is vectorized. */
#define DEFINE_SCAN(name, bits_type)                                                               \
  static bool name(const char *elements, size_t bytes, bits_type exponent, bool is_mask) {         \
    const bits_type sign = (bits_type)((bits_type)1 << (8 * sizeof(bits_type) - 1));               \
    const bits_type excused = is_mask ? sign | exponent : 0;                                       \
    int found = 0;                                                                                 \
    for (size_t i = 0; i < bytes / sizeof(bits_type); i++) {                                       \
      bits_type bits;                                                                              \
      memcpy(&bits, elements + i * sizeof bits, sizeof bits);                                      \
      found |= ((bits & exponent) == exponent) & (bits != excused);                                \
    }                                                                                              \
    return found;                                                                                  \
  }

DEFINE_SCAN(scan_16, uint16_t)
DEFINE_SCAN(scan_32, uint32_t)
DEFINE_SCAN(scan_64, uint64_t)

static bool has_forbidden_value(const etude_named_tensor *named, const char *elements) {
  if (named->allowed == ETUDE_ANY_VALUES) return false;
  const bool is_mask = named->allowed == ETUDE_MASK_VALUES;
  const size_t bytes = etude_tensor_bytes(named->tensor);
  switch (named->tensor->layout.dtype) {
  case ETUDE_FLOAT16:
    return scan_16(elements, bytes, 0x7C00, is_mask);
  case ETUDE_BFLOAT16:
    return scan_16(elements, bytes, 0x7F80, is_mask);
  case ETUDE_FLOAT32:
    return scan_32(elements, bytes, 0x7F800000, is_mask);
  case ETUDE_FLOAT64:
    return scan_64(elements, bytes, 0x7FF0000000000000, is_mask);
  default:
    return false;
  }
}

static etude_stored_tensor describe(const etude_named_tensor *named) {
  const etude_layout *layout = &named->tensor->layout;
  etude_stored_tensor stored = {
      .name = named->name,
      .type = etude_stored_type_of(layout->dtype),
      .rank = layout->rank,
      .bytes = etude_tensor_bytes(named->tensor),
  };
  memcpy(stored.shape, layout->shape, sizeof stored.shape);
  return stored;
}

static etude_status fill(etude_context *ctx, const etude_named_tensor *named, char *elements) {
  ETUDE_TRY(etude_to_host(ctx, named->tensor, elements));
  if (!has_forbidden_value(named, elements)) return ETUDE_OK;
  return etude_fail(&ctx->error, ETUDE_ERR_DATA, "%s holds NaN or an infinity", named->name);
}

etude_status etude_snapshot(etude_context *ctx, const etude_named_tensor *tensors, size_t count,
                            const char *const *metadata, etude_safetensors_image *out) {
  const etude_allocator *allocator = &ctx->allocator;
  etude_stored_tensor *stored = etude_allocate(allocator, count, sizeof *stored);
  etude_stored_tensor **order =
      (etude_stored_tensor **)etude_allocate(allocator, count, sizeof(etude_stored_tensor *));
  etude_safetensors_image image = {0};
  etude_status status = stored && order ? ETUDE_OK : etude_out_of_memory(ctx, "a header");
  if (status) goto done;

  for (size_t i = 0; i < count; i++) {
    stored[i] = describe(&tensors[i]);
    order[i] = &stored[i];
  }
  status = etude_safetensors_lay_out(allocator, &ctx->error, order, count, metadata, &image);
  for (size_t i = 0; i < count && !status; i++)
    status = fill(ctx, &tensors[i], image.contents + image.data_start + stored[i].start);
done:
  if (status)
    etude_free(allocator, image.contents);
  else
    *out = image;
  etude_free(allocator, (void *)order);
  etude_free(allocator, stored);
  return status;
}

etude_tensor *etude_restore(etude_context *ctx, const etude_safetensors *file,
                            const etude_stored_tensor *stored) {
  if (stored->type->dtype == ETUDE_DTYPE_COUNT)
    return etude_reject(ctx, "%s: '%s' has the type %s, which Etude lacks; convert it first",
                        file->path, stored->name, stored->type->name);
  const etude_layout layout = etude_row_major(stored->type->dtype, stored->rank, stored->shape);
  if (!etude_require_room(ctx, &layout)) return etude_invalid(ctx);
  void *elements = etude_allocate(&ctx->allocator, stored->bytes, 1);
  if (!elements) return etude_abandon(ctx, etude_out_of_memory(ctx, stored->name));

  const etude_status status = etude_safetensors_read(file, &ctx->error, stored, elements);
  etude_tensor *tensor =
      status ? etude_abandon(ctx, status) : etude_from_host(ctx, layout, elements);
  etude_free(&ctx->allocator, elements);
  return tensor;
}
