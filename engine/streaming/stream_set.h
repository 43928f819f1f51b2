/* A streaming data set: MDS data sets that are mixed, and how their shards are kept and read.
 * It does not change once it is open, so any thread may use it. */
#ifndef ETUDE_STREAMING_STREAM_SET_H
#define ETUDE_STREAMING_STREAM_SET_H

#include "data/epoch.h"
#include "images/chain.h"
#include "mds/index.h"
#include "streaming/order.h"

enum { ETUDE_QUICKEST_HASH = -1, ETUDE_NO_HASH = -2, ETUDE_EVERY_HASH = -3 };
enum { ETUDE_MAX_RUNS = 1 << 22, ETUDE_NO_FIELD = -1 };

typedef struct etude_stream {
  etude_mds_index *index;
  int64_t samples;  /* in an epoch: whole passes, and then a part of each shard */
  bool is_in_place; /* the plain shards of its folder are read where they are */
} etude_stream;

typedef struct etude_stream_field {
  const char *name, *column;
} etude_stream_field;

typedef struct etude_stream_transform {
  int image_field, mask_field; /* or ETUDE_NO_FIELD */
  int channels;
  int32_t ignore_index; /* the value in masks that becomes ETUDE_MASK_IGNORED */
  int step_count;
  etude_image_step steps[ETUDE_MAX_STEPS];
} etude_stream_transform;

enum { ETUDE_MAX_PEEK_THREADS = 15 };

typedef struct etude_stream_settings {
  const etude_stream *streams;
  size_t stream_count;
  const etude_stream_field *fields;
  int field_count;
  etude_stream_transform transform;

  int64_t lanes, window;
  bool draws_anew; /* the part of a stream is another in each shuffled epoch */

  const char *cache;   /* a folder */
  int64_t cache_limit; /* in bytes, or 0 for none */
  int hash;            /* a kind of formats/checksum.h, or one of the choices above */
  int fetch_threads;
  int peek_threads;     /* that a reader may start, beside itself, to read ranges */
  int64_t shards_ahead; /* beyond those in use; if negative, as many as the next windows have */
} etude_stream_settings;

typedef struct etude_set_shard {
  const etude_stream *stream;
  const etude_mds_entry *entry;
  const int *columns;     /* the place of each field's */
  uint64_t cache_key;     /* which, with the entry's place, names its file */
  atomic_bool is_checked; /* if it is read in place, that is needed only once */
} etude_set_shard;

typedef struct etude_stream_set {
  etude_scratch memory;
  int references; /* 1 when new; changed only on the context's thread */
  etude_stream_settings settings;
  int64_t samples;
  int most_columns;
  size_t shard_count;
  etude_set_shard *shards; /* of all the streams in turn */
} etude_stream_set;

/** Retains the indexes and copies the rest. Fetches nothing. The caller owns *out. */
etude_status etude_stream_set_open(const etude_allocator *allocator, etude_error *error,
                                   const etude_stream_settings *settings, etude_stream_set **out);

etude_stream_set *etude_stream_set_retain(etude_stream_set *set);

/** Drops one reference. Accepts NULL. */
void etude_stream_set_release(etude_stream_set *set);

static inline bool etude_is_in_place(const etude_set_shard *shard) {
  return shard->stream->is_in_place && !shard->entry->codec;
}

/** Each pass over a shard, whole or in part, is a run. */
typedef struct etude_stream_run {
  etude_set_shard *shard;
  bool is_part;
  uint64_t key; /* which chooses the samples of a part */
} etude_stream_run;

typedef struct etude_stream_plan {
  etude_order order;
  etude_stream_run *runs;
} etude_stream_plan;

typedef struct etude_stream_place {
  int64_t id; /* its position if the epoch were not shuffled */
  etude_set_shard *shard;
  int64_t sample; /* in the shard */
} etude_stream_place;

/** Release *out whatever this returns. */
etude_status etude_stream_plan_epoch(const etude_stream_set *set, etude_error *error,
                                     const etude_epoch *epoch, etude_stream_plan *out);
void etude_stream_plan_release(const etude_stream_set *set, etude_stream_plan *plan);

etude_stream_place etude_stream_plan_place(const etude_stream_plan *plan, int64_t position);

#endif
