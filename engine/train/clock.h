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

/** Reads a number and a unit, in any case and any locale. */
etude_status etude_time_parse(etude_error *error, const char *text, etude_time *out);

typedef struct etude_timestamp {
  int64_t epoch, batch, sample, token;
  int64_t batch_in_epoch, sample_in_epoch, token_in_epoch;
  double total_wct, epoch_wct, batch_wct; /* in seconds; training's leave evaluation out */
} etude_timestamp;

/** Takes any unit but ETUDE_DURATION. */
int64_t etude_timestamp_in(const etude_timestamp *timestamp, etude_unit unit);

void etude_timestamp_add_batch(etude_timestamp *timestamp, int64_t samples, int64_t tokens,
                               double seconds);
void etude_timestamp_add_epoch(etude_timestamp *timestamp);

/** Whether a multiple of the interval lies after `before`, up to and including `after`. */
bool etude_interval_passed(etude_time interval, const etude_timestamp *before,
                           const etude_timestamp *after);

/** A clock that never goes back. */
double etude_seconds_now(void);

#endif
