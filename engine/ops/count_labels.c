/* For metrics, which must refuse a stray label without reading the labels back from the device. */
#include "ops/rules.h"

static const etude_op count_labels_op = {
    .name = "count_labels",
    .kernel = ETUDE_KERNEL_COUNT_LABELS,
    .can_fault = true,
};

etude_tensor *etude_count_labels(etude_context *ctx, etude_tensor *labels, int64_t classes,
                                 int64_t ignore_index, const char *owner) {
  if (!etude_require_integers(ctx, owner, "labels", labels)) return etude_invalid(ctx);
  const int64_t rows = etude_numel(&labels->layout);
  etude_tensor *flat = etude_reshape(ctx, etude_cast(ctx, labels, ETUDE_INT64), 1, &rows);
  return etude_record(ctx, &(etude_call){
                               .op = &count_labels_op,
                               .in = {etude_as_dense(ctx, flat)},
                               .out = {etude_new(ctx, (etude_layout){.dtype = ETUDE_INT64})},
                               .scalars = {{.integer = classes}, {.integer = ignore_index}},
                               .site = etude_label_here(ctx, owner),
                           });
}
