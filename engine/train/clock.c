#include "train/clock.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

const char *const etude_unit_names[ETUDE_UNIT_COUNT + 1] = {"ep", "ba", "sp", "tok", "dur", NULL};

/* Returns where the number ends, which is `text` if there is none. */
static const char *read_decimal(const char *text, locale_t locale, double *value) {
  char *end = NULL;
  *value = strtod_l(text, &end, locale);
  const bool is_decimal = strspn(text, "0123456789.eE+-") >= (size_t)(end - text);
  return is_decimal ? end : text;
}

etude_status etude_time_parse(etude_error *error, const char *text, etude_time *out) {
  const locale_t locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!locale) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a locale");
  etude_time time = {0};
  const char *unit = read_decimal(text, locale, &time.value);
  while (time.unit < ETUDE_UNIT_COUNT &&
         strcasecmp_l(unit, etude_unit_names[time.unit], locale) != 0)
    time.unit++;
  freelocale(locale);

  if (unit == text || time.unit == ETUDE_UNIT_COUNT)
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "'%.100s' is not a time: write a number and then ep, ba, sp, tok or dur, as "
                      "in '10ep'",
                      text);
  if (!(fabs(time.value) <= 0x1p53))
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "the time '%.100s' is above 2^53", text);
  if (time.unit != ETUDE_DURATION && time.value != floor(time.value))
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "the time '%.100s' must be a whole number; only dur takes fractions", text);
  *out = time;
  return ETUDE_OK;
}

int64_t etude_timestamp_in(const etude_timestamp *timestamp, etude_unit unit) {
  if (unit == ETUDE_EPOCHS) return timestamp->epoch;
  if (unit == ETUDE_BATCHES) return timestamp->batch;
  return unit == ETUDE_SAMPLES ? timestamp->sample : timestamp->token;
}

void etude_timestamp_add_batch(etude_timestamp *timestamp, int64_t samples, int64_t tokens,
                               double seconds) {
  timestamp->batch++;
  timestamp->batch_in_epoch++;
  timestamp->sample += samples;
  timestamp->sample_in_epoch += samples;
  timestamp->token += tokens;
  timestamp->token_in_epoch += tokens;
  timestamp->total_wct += seconds;
  timestamp->epoch_wct += seconds;
  timestamp->batch_wct = seconds;
}

void etude_timestamp_add_epoch(etude_timestamp *timestamp) {
  timestamp->epoch++;
  timestamp->batch_in_epoch = timestamp->sample_in_epoch = timestamp->token_in_epoch = 0;
  timestamp->epoch_wct = timestamp->batch_wct = 0;
}

bool etude_interval_passed(etude_time interval, const etude_timestamp *before,
                           const etude_timestamp *after) {
  const int64_t length = (int64_t)interval.value;
  return length > 0 && etude_timestamp_in(before, interval.unit) / length !=
                           etude_timestamp_in(after, interval.unit) / length;
}

double etude_seconds_now(void) {
  struct timespec now = {0};
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
