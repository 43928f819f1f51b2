/* A native data set: samples of named fields, which loader threads can read.
 * An implementation embeds an etude_source as its first member. */
#ifndef ETUDE_DATA_SOURCE_H
#define ETUDE_DATA_SOURCE_H

#include "base/layout.h"
#include "base/status.h"
#include "data/epoch.h"

enum { ETUDE_MAX_FIELDS = 16 };

typedef struct etude_field {
  const char *name;
  etude_layout sample; /* dense, in any order of axes, and of a rank below ETUDE_MAX_RANK */
} etude_field;

typedef struct etude_source etude_source;

typedef struct etude_source_functions {
  /** Writes field f of a sample to `fields[f]`. What it writes depends only on `sample` and on
   *  `key`, from which it takes any random choice. Several threads may call it at once, and if it
   *  waits, it sets its own deadline. */
  etude_status (*read)(const etude_source *source, int64_t sample, uint64_t key,
                       void *const *fields, etude_error *error);

  /** May be NULL. Replaces `read` where a sample's epochs are not independent of each other. */
  etude_status (*read_in_epoch)(const etude_source *source, const etude_epoch *epoch,
                                int64_t sample, void *const *fields, etude_error *error);

  /** May be NULL. Replaces etude_epoch_sample where far jumps are dear, as between shards. */
  int64_t (*sample_at)(const etude_source *source, const etude_epoch *epoch, int64_t position);

  /** May be NULL. Replaces all the above where samples have no fixed size: it makes a whole batch,
   *  of a type of its own, which `drop_batch` frees. Several threads may call it at once. */
  etude_status (*make_batch)(etude_source *source, const etude_epoch *epoch, int64_t batch,
                             void **out, etude_error *error);
  void (*drop_batch)(void *batch);

  /** May be NULL. Ends the waits of those who read, when their prefetcher closes. */
  void (*cancel)(etude_source *source);

  void (*close)(etude_source *source);
} etude_source_functions;

struct etude_source {
  const etude_source_functions *functions;
  int references; /* 1 when new; changed only on the context's thread */
  int64_t samples;
  bool stays_on_thread; /* only the context's may read it */
  int field_count;
  etude_field fields[ETUDE_MAX_FIELDS];
};

etude_source *etude_source_retain(etude_source *source);

/** Drops one reference. Accepts NULL. */
void etude_source_release(etude_source *source);

/** Reads a sample as that epoch has it. */
etude_status etude_source_read(const etude_source *source, const etude_epoch *epoch, int64_t sample,
                               void *const *fields, etude_error *error);

/** The bytes that one sample takes. */
size_t etude_field_bytes(const etude_field *field);

/** The layout of `rows` samples, one after the other. */
etude_layout etude_field_batch(const etude_field *field, int64_t rows);

#endif
