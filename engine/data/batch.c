#include "data/batch.h"

#include "ops/ops.h"
#include "tensor/transfer.h"

etude_tensor *etude_batch_samples(etude_context *ctx, const etude_epoch *epoch, int64_t batch) {
  const etude_portion own = etude_epoch_portion(epoch, batch);
  const int64_t rows = own.rows;
  const etude_layout layout = etude_row_major(ETUDE_INT64, 1, &rows);
  if (etude_failed(ctx)) return etude_invalid(ctx);
  int64_t *samples = etude_allocate(&ctx->allocator, (size_t)rows, sizeof *samples);
  if (!samples) return etude_abandon(ctx, etude_out_of_memory(ctx, "the order of a batch"));

  for (int64_t row = 0; row < rows; row++)
    samples[row] = etude_epoch_sample(epoch, own.first + row);
  etude_tensor *uploaded = etude_from_host(ctx, layout, samples);
  etude_free(&ctx->allocator, samples);
  return uploaded;
}

etude_tensor *etude_batch_rows(etude_context *ctx, const etude_epoch *epoch, int64_t batch,
                               etude_tensor *all, etude_tensor *samples) {
  if (all->requires_grad) all = etude_detach(ctx, all);
  if (samples) return etude_index_select(ctx, all, 0, samples);
  const etude_portion own = etude_epoch_portion(epoch, batch);
  return etude_clone(ctx, etude_slice(ctx, all, 0, own.first, own.rows, 1));
}
