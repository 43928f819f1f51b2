/* Reads any one sample of a streaming data set, on the caller's thread. */
#ifndef ETUDE_STREAMING_LOOKUP_H
#define ETUDE_STREAMING_LOOKUP_H

#include "streaming/samples.h"

typedef struct etude_lookup etude_lookup;

/** Retains the set. The caller owns *out, and uses it from one thread at a time. */
etude_status etude_lookup_open(etude_stream_set *set, etude_error *error, etude_lookup **out);

/** Gives one row: that position of an epoch that is not shuffled. It is lent until the next call.
 */
etude_status etude_lookup_read(etude_lookup *lookup, etude_error *error, int64_t position,
                               const etude_draws *draws, const etude_samples **out);

/** Accepts NULL. */
void etude_lookup_close(etude_lookup *lookup);

#endif
