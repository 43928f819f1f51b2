/* Makes the tensors of a batch. Each function returns a value of the open frame. */
#ifndef ETUDE_DATA_BATCH_H
#define ETUDE_DATA_BATCH_H

#include "data/epoch.h"
#include "tensor/tensor.h"

/** The samples of one batch, as int64 on the device. */
etude_tensor *etude_batch_samples(etude_context *ctx, const etude_epoch *epoch, int64_t batch);

/** Copies a batch's rows out of `all`, which has one for each sample, so that writing to the batch
 *  never changes the data set. `samples` comes from etude_batch_samples; without shuffling it may
 *  be NULL. The copy is outside the gradient graph. */
etude_tensor *etude_batch_rows(etude_context *ctx, const etude_epoch *epoch, int64_t batch,
                               etude_tensor *all, etude_tensor *samples);

#endif
