/* The decoded samples of a batch, which borrow nothing from their shards. */
#ifndef ETUDE_STREAMING_SAMPLES_H
#define ETUDE_STREAMING_SAMPLES_H

#include "mds/value.h"
#include "streaming/stream_set.h"

/** A field whose values are all integers, all reals, or all tensors of one layout. */
typedef struct etude_field_stack {
  void *elements; /* of the rows in turn, with reals as float32; NULL if they are not alike */
  etude_layout row;
} etude_field_stack;

typedef struct etude_samples {
  etude_scratch memory;
  const etude_stream_set *set;
  int64_t rows, capacity;
  int64_t *ids;
  etude_mds_value *values;   /* the fields of each row in turn */
  etude_field_stack *stacks; /* of each field */
  etude_mds_bytes *cells;
} etude_samples;

/** Borrows the set. The caller owns *out. */
etude_status etude_samples_open(const etude_stream_set *set, etude_error *error, int64_t capacity,
                                etude_samples **out);

/** Decodes a sample as the next row. A message starts with the shard's address. */
etude_status etude_samples_add(etude_samples *samples, etude_error *error, etude_stream_place place,
                               etude_mds_bytes sample, const etude_draws *draws);

/** Accepts NULL. */
void etude_samples_close(etude_samples *samples);

#endif
