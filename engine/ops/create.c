/* Tensors made from nothing: constants, ranges and random numbers. */
#include "ops/rules.h"
#include "tensor/transfer.h"

static const etude_op arange_op = {.name = "arange", .kernel = ETUDE_KERNEL_ARANGE};
static const etude_op draw_op = {.name = "a random draw", .kernel = ETUDE_KERNEL_RANDOM};

etude_tensor *etude_full(etude_context *ctx, etude_layout layout, etude_tensor *number) {
  return etude_copy_as(ctx, number, layout);
}

etude_tensor *etude_zeros_like(etude_context *ctx, const etude_layout *layout) {
  return etude_full(ctx, etude_dense_like(layout, layout->dtype, layout->shape),
                    etude_integer(ctx, 0));
}

static etude_scalar scalar_for(etude_dtype dtype, const etude_tensor *number) {
  const etude_dtype given = number->layout.dtype;
  if (etude_dtype_is_float(dtype))
    return (etude_scalar){.real = etude_load_real(given, &number->number, 0)};
  return (etude_scalar){.integer = etude_load_integer(given, &number->number, 0)};
}

etude_tensor *etude_arange(etude_context *ctx, etude_dtype dtype, int64_t count,
                           const etude_tensor *start, const etude_tensor *step) {
  return etude_record(ctx, &(etude_call){
                               .op = &arange_op,
                               .out = {etude_new(ctx, etude_row_major(dtype, 1, &count))},
                               .scalars = {scalar_for(dtype, start), scalar_for(dtype, step)},
                           });
}

/* Rounding to 16 bits can reach the end of the range, which is left out. Those go to its start. */
static etude_tensor *wrap_around(etude_context *ctx, etude_tensor *x, double start, double end) {
  etude_tensor *inside = etude_map(ctx, ETUDE_MAP_LT, x, etude_real(ctx, end), NULL);
  return etude_map(ctx, ETUDE_MAP_WHERE, inside, x, etude_real(ctx, start));
}

etude_tensor *etude_draw(etude_context *ctx, etude_layout layout, etude_distribution distribution,
                         etude_scalar a, etude_scalar b) {
  const etude_dtype wanted = layout.dtype;
  if (distribution != ETUDE_RANDOM_INTEGER && !etude_dtype_is_float(wanted))
    return etude_reject(ctx, "uniform and normal numbers cannot be %s; use etude.randint",
                        etude_dtype_names[wanted]);
  layout.dtype = distribution == ETUDE_RANDOM_INTEGER ? ETUDE_INT64 : etude_statistic_type(wanted);

  const etude_call call = {
      .op = &draw_op,
      .attributes.variant = (int32_t)distribution,
      .out = {etude_new(ctx, layout)},
      .scalars = {{.bits = etude_random_key(ctx, 0)},
                  {.bits = etude_random_first_element(ctx, &layout)},
                  a,
                  b},
  };
  etude_tensor *drawn = etude_cast(ctx, etude_record(ctx, &call), wanted);
  const bool may_reach_end =
      distribution == ETUDE_RANDOM_UNIFORM && wanted != layout.dtype && b.real > 0;
  return may_reach_end ? wrap_around(ctx, drawn, a.real, a.real + b.real) : drawn;
}

/* Fisher and Yates, on the host: each step depends on the last. */
etude_tensor *etude_randperm(etude_context *ctx, int64_t count) {
  const etude_layout layout = etude_row_major(ETUDE_INT64, 1, &count);
  if (!etude_require_room(ctx, &layout)) return etude_invalid(ctx);
  int64_t *order = etude_allocate(&ctx->allocator, (size_t)count, sizeof *order);
  if (!order) return etude_abandon(ctx, etude_out_of_memory(ctx, "a permutation"));

  const uint64_t key = etude_random_key(ctx, 0);
  for (uint64_t i = 0; i < (uint64_t)count; i++) {
    const uint64_t other = etude_bits_below(etude_hash(key, i), i + 1);
    order[i] = order[other];
    order[other] = (int64_t)i;
  }
  etude_tensor *result = etude_from_host(ctx, layout, order);
  etude_free(&ctx->allocator, order);
  return result;
}
