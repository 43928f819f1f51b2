/* Training time: lengths such as "3ep", and the clock that counts completed work. */
#ifndef ETUDE_TRAIN_CLOCK_H
#define ETUDE_TRAIN_CLOCK_H

#include "base/status.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum etude_unit {
  ETUDE_EPOCHS,
  ETUDE_BATCHES,
  ETUDE_SAMPLES,
  ETUDE_TOKENS,
  ETUDE_ITERATIONS,
  ETUDE_SECONDS,
  ETUDE_DURATION, /* a fraction of max_duration, and the one unit that is not whole */
  ETUDE_UNIT_COUNT,
} etude_unit;

/** "ep", "ba" and so on; ended by NULL. */
extern const char *const etude_unit_names[ETUDE_UNIT_COUNT + 1];

/** Whole values are at most 2^53, so they are exact. */
typedef struct etude_time {
  double value;
  etude_unit unit;
} etude_time;

/** Reads a number and a unit, or a wall-clock time such as "1h30m", in any case and locale. */
etude_status etude_time_parse(etude_error *error, const char *text, etude_time *out);

// clang-format off
#define ETUDE_COUNTER_MAP(X) \
  X(iteration) X(epoch) X(batch) X(sample) X(token) \
  X(epoch_in_iteration) X(token_in_iteration) \
  X(batch_in_epoch) X(sample_in_epoch) X(token_in_epoch)
// clang-format on

/** In seconds. Those of training leave evaluation out. */
#define ETUDE_WALL_CLOCK_MAP(X) X(total_wct) X(iteration_wct) X(epoch_wct) X(batch_wct)

typedef struct etude_timestamp {
#define ETUDE_COUNTER_FIELD(name) int64_t name;
#define ETUDE_WALL_CLOCK_FIELD(name) double name;
  ETUDE_COUNTER_MAP(ETUDE_COUNTER_FIELD)
  ETUDE_WALL_CLOCK_MAP(ETUDE_WALL_CLOCK_FIELD)
#undef ETUDE_COUNTER_FIELD
#undef ETUDE_WALL_CLOCK_FIELD
} etude_timestamp;

/** Takes any unit but ETUDE_DURATION. */
double etude_timestamp_in(const etude_timestamp *timestamp, etude_unit unit);

void etude_timestamp_add_batch(etude_timestamp *timestamp, int64_t samples, int64_t tokens,
                               double seconds);
void etude_timestamp_add_epoch(etude_timestamp *timestamp);
void etude_timestamp_add_iteration(etude_timestamp *timestamp);

/** Whether a multiple of the interval lies after `before`, up to and including `after`. */
bool etude_interval_passed(etude_time interval, const etude_timestamp *before,
                           const etude_timestamp *after);

#endif
