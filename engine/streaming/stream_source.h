/* One rank's part of one epoch of a streaming data set, as a source for one prefetcher. Its batches
 * are whole etude_samples. */
#ifndef ETUDE_STREAMING_STREAM_SOURCE_H
#define ETUDE_STREAMING_STREAM_SOURCE_H

#include "data/source.h"
#include "streaming/samples.h"
#include "streaming/supply.h"

/** Retains the set, and starts to fetch. The prefetcher must have the same epoch and first batch.
 *  The caller owns *out. */
etude_status etude_stream_source_open(etude_stream_set *set, etude_error *error,
                                      const etude_epoch *epoch, etude_share share,
                                      int64_t first_batch, etude_source **out);

etude_supply_progress etude_stream_source_progress(const etude_source *source);

#endif
