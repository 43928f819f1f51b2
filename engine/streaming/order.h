/* The order of an epoch over data that comes in runs, such as shards, of which few can be at hand.
 *
 * The runs are dealt onto a tape, which is cut into lanes; a run or a part of one is then a piece.
 * Position p is read from lane p mod L. Each lane deals its pieces into windows of at most W, and
 * permutes the samples within each. So at most L * W runs are in use at a position, any position
 * can be looked up, and nothing is stored for a sample. Stored runs resume by all this, so it never
 * changes. */
#ifndef ETUDE_STREAMING_ORDER_H
#define ETUDE_STREAMING_ORDER_H

#include "base/allocator.h"
#include "base/status.h"

#include <stdint.h>

enum { ETUDE_MAX_LANES = 1 << 16 };

typedef struct etude_shuffle {
  uint64_t seed;
  int64_t epoch;
  int64_t lanes, window; /* L and W; with 0 lanes, samples stay in their order */
} etude_shuffle;

typedef struct etude_piece {
  int64_t start; /* in its lane */
  int64_t run;
  int64_t first_id, first_in_run, samples;
} etude_piece;

typedef struct etude_window {
  int64_t start, samples; /* in its lane */
  uint64_t key;
  size_t first_piece, pieces;
} etude_window;

typedef struct etude_order {
  bool is_shuffled;
  int64_t samples, lanes;
  size_t *first_windows; /* of each lane, and then the count of all */
  etude_window *windows;
  etude_piece *pieces;
} etude_order;

/** Ids count through the runs, from 0. */
typedef struct etude_place {
  int64_t id, in_run;
  const etude_piece *piece;
} etude_place;

/** Runs may be empty. Release *out whatever this returns. */
etude_status etude_order_plan(const etude_allocator *allocator, etude_error *error,
                              const int64_t *run_samples, size_t runs, const etude_shuffle *shuffle,
                              etude_order *out);

void etude_order_release(const etude_allocator *allocator, etude_order *order);

/** Needs position < samples. */
etude_place etude_order_place(const etude_order *order, int64_t position);

#endif
