#include "train/clock.h"

#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const etude_unit_names[ETUDE_UNIT_COUNT + 1] = {
    "ep", "ba", "sp", "tok", "iter", "sec", "dur", NULL,
};

/* Returns where the number ends, which is `text` if there is none. */
static const char *read_decimal(const char *text, locale_t locale, double *value) {
  char *end = NULL;
  *value = strtod_l(text, &end, locale);
  const bool is_decimal = strspn(text, "0123456789.eE+-") >= (size_t)(end - text);
  return is_decimal ? end : text;
}

static bool read_with_unit(const char *text, locale_t locale, etude_time *time) {
  const char *unit = read_decimal(text, locale, &time->value);
  for (time->unit = 0; unit != text && time->unit < ETUDE_UNIT_COUNT; time->unit++)
    if (strcasecmp_l(unit, etude_unit_names[time->unit], locale) == 0) return true;
  return false;
}

static bool read_wall_clock(const char *text, locale_t locale, etude_time *time) {
  static const struct {
    char letter;
    double seconds;
  } parts[] = {{'h', 3600}, {'m', 60}, {'s', 1}};

  const char *rest = text;
  double seconds = 0;
  for (size_t i = 0; i < ETUDE_COUNT_OF(parts); i++) {
    double count = 0;
    const char *end = read_decimal(rest, locale, &count);
    if (end == rest || count < 0 || tolower_l((unsigned char)*end, locale) != parts[i].letter)
      continue;
    seconds += count * parts[i].seconds;
    rest = end + 1;
  }
  /* 1.1h is a hair above 3960 seconds. */
  *time = (etude_time){round(seconds * 1e6) / 1e6, ETUDE_SECONDS};
  return rest != text && *rest == '\0';
}

etude_status etude_time_parse(etude_error *error, const char *text, etude_time *out) {
  const locale_t locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!locale) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a locale");
  etude_time time = {0};
  const bool read = read_with_unit(text, locale, &time) || read_wall_clock(text, locale, &time);
  freelocale(locale);

  if (!read)
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "'%.100s' is not a time: write a number and then ep, ba, sp, tok, iter, sec "
                      "or dur, as in '10ep'; or hours, minutes and seconds, as in '1h30m'",
                      text);
  if (!(fabs(time.value) <= 0x1p53))
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "the time '%.100s' is above 2^53", text);
  if (time.unit != ETUDE_DURATION && time.value != floor(time.value))
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "the time '%.100s' must be a whole number of %s; only dur takes fractions",
                      text, etude_unit_names[time.unit]);
  *out = time;
  return ETUDE_OK;
}

double etude_timestamp_in(const etude_timestamp *timestamp, etude_unit unit) {
  const int64_t counts[] = {
      [ETUDE_EPOCHS] = timestamp->epoch,         [ETUDE_BATCHES] = timestamp->batch,
      [ETUDE_SAMPLES] = timestamp->sample,       [ETUDE_TOKENS] = timestamp->token,
      [ETUDE_ITERATIONS] = timestamp->iteration,
  };
  return unit < ETUDE_SECONDS ? (double)counts[unit] : timestamp->total_wct;
}

void etude_timestamp_add_batch(etude_timestamp *timestamp, int64_t samples, int64_t tokens,
                               double seconds) {
  timestamp->batch++;
  timestamp->batch_in_epoch++;
  timestamp->sample += samples;
  timestamp->sample_in_epoch += samples;
  timestamp->token += tokens;
  timestamp->token_in_epoch += tokens;
  timestamp->token_in_iteration += tokens;
  timestamp->total_wct += seconds;
  timestamp->iteration_wct += seconds;
  timestamp->epoch_wct += seconds;
  timestamp->batch_wct = seconds;
}

void etude_timestamp_add_epoch(etude_timestamp *timestamp) {
  timestamp->epoch++;
  timestamp->epoch_in_iteration++;
  timestamp->batch_in_epoch = timestamp->sample_in_epoch = timestamp->token_in_epoch = 0;
  timestamp->epoch_wct = timestamp->batch_wct = 0;
}

void etude_timestamp_add_iteration(etude_timestamp *timestamp) {
  timestamp->iteration++;
  timestamp->epoch_in_iteration = timestamp->token_in_iteration = 0;
  timestamp->iteration_wct = 0;
}

bool etude_interval_passed(etude_time interval, const etude_timestamp *before,
                           const etude_timestamp *after) {
  const int64_t length = (int64_t)interval.value;
  return length > 0 && (int64_t)etude_timestamp_in(before, interval.unit) / length !=
                           (int64_t)etude_timestamp_in(after, interval.unit) / length;
}
