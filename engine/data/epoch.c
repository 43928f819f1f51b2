#include "data/epoch.h"

#include "base/random.h"
#include "data/permutation.h"

/* Saved runs resume by these numbers, so they never change. */
enum { ORDER_STREAM = 3, SAMPLE_STREAM = 4 };

static uint64_t stream_key(const etude_epoch *epoch, uint64_t stream) {
  return etude_hash(etude_hash(etude_hash(0, epoch->seed), stream), (uint64_t)epoch->number);
}

int64_t etude_epoch_batches(const etude_epoch *epoch) {
  const bool has_short_batch = !epoch->drop_last && epoch->samples % epoch->batch_size != 0;
  return epoch->samples / epoch->batch_size + has_short_batch;
}

int64_t etude_epoch_rows(const etude_epoch *epoch, int64_t batch) {
  const int64_t left = epoch->samples - batch * epoch->batch_size;
  return left < epoch->batch_size ? left : epoch->batch_size;
}

etude_portion etude_epoch_portion(const etude_epoch *epoch, int64_t batch) {
  const int64_t rank = epoch->share.rank, ranks = epoch->share.ranks ? epoch->share.ranks : 1;
  const int64_t rows = etude_epoch_rows(epoch, batch), even = rows / ranks, rest = rows % ranks;
  const int64_t before = rank * even + (rank < rest ? rank : rest);
  return (etude_portion){batch * epoch->batch_size + before, even + (rank < rest)};
}

int64_t etude_epoch_own_batches(const etude_epoch *epoch) {
  const int64_t batches = etude_epoch_batches(epoch);
  if (batches == 0 || etude_epoch_portion(epoch, 0).rows == 0) return 0;
  return batches - (etude_epoch_portion(epoch, batches - 1).rows == 0);
}

int64_t etude_epoch_sample(const etude_epoch *epoch, int64_t position) {
  if (!epoch->shuffle) return position;
  const uint64_t key = stream_key(epoch, ORDER_STREAM);
  return (int64_t)etude_permute(key, (uint64_t)epoch->samples, (uint64_t)position);
}

uint64_t etude_epoch_sample_key(const etude_epoch *epoch, int64_t sample) {
  return etude_hash(stream_key(epoch, SAMPLE_STREAM), (uint64_t)sample);
}
