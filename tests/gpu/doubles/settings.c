#include "gpu/doubles/doubles.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

doubles_options doubles_settings;
doubles_totals doubles_counts;

#define NUMBER(name) {#name, &doubles_settings.name, NULL},
#define TEXT(name) {#name, NULL, doubles_settings.name},

static const struct {
  const char *name;
  long *number;
  char *text;
} SETTINGS[] = {
    // clang-format off
    NUMBER(copies_first) NUMBER(eager) NUMBER(dry)
    NUMBER(driver) NUMBER(cards) NUMBER(architecture) NUMBER(mebibytes) NUMBER(refuses_bias)
    NUMBER(lacks_nccl) NUMBER(silent_from) NUMBER(reports_silence)
    TEXT(fail) NUMBER(fail_after)
    NUMBER(short_by) TEXT(without_barrier) TEXT(without) NUMBER(leading_error)
    // clang-format on
};

static void set(const char *name, const char value[DOUBLES_WORD_BYTES]) {
  for (size_t i = 0; i < sizeof SETTINGS / sizeof *SETTINGS; i++) {
    if (strcmp(SETTINGS[i].name, name) != 0) continue;
    if (SETTINGS[i].number)
      *SETTINGS[i].number = strtol(value, NULL, 10);
    else
      memcpy(SETTINGS[i].text, value, DOUBLES_WORD_BYTES);
    return;
  }
  doubles_abort("there is no setting '%s'", name);
}

void doubles_configure(const char *words) {
  doubles_settings = (doubles_options){
      .driver = CUDART_VERSION, .cards = 1, .architecture = 90, .mebibytes = 81559};
  char name[DOUBLES_WORD_BYTES];
  char value[DOUBLES_WORD_BYTES] = "";
  for (int used = 0; sscanf(words, " %63[^=]=%63s %n", name, value, &used) == 2; words += used)
    set(name, value);
  if (*words) doubles_abort("'%s' is not a setting's name and value", words);
}

__attribute__((constructor)) static void configure_from_environment(void) {
  const char *words = getenv("ETUDE_DOUBLES"); // NOLINT(concurrency-mt-unsafe): we never set one
  doubles_configure(words ? words : "");
}

void doubles_abort(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)fputs("doubles: ", stderr);
  (void)vfprintf(stderr, format, arguments);
  (void)fputs("\n", stderr);
  va_end(arguments);
  abort();
}

void *doubles_allocate(size_t bytes) {
  void *memory = calloc(1, bytes ? bytes : 1);
  if (!memory) doubles_abort("the host is out of memory");
  return memory;
}

bool doubles_fails(const char *function) {
  const char *wanted = doubles_settings.fail;
  if (!*wanted || (strcmp(wanted, "any") != 0 && strcmp(wanted, function) != 0)) return false;
  if (doubles_settings.fail_after-- != 0) return false;
  doubles_counts.failures++;
  return true;
}
