/* Reads the fields of a tokenizer's JSON. A field that is absent is the same as a null one. */
#ifndef ETUDE_TOKENIZER_FIELDS_H
#define ETUDE_TOKENIZER_FIELDS_H

#include "formats/bounded_json.h"

#include <stdbool.h>
#include <string.h>

static inline json_t *etude_json_field(const json_t *object, const char *name) {
  json_t *value = json_object_get(object, name);
  return json_is_null(value) ? NULL : value;
}

static inline bool etude_json_says(const json_t *object, const char *name, const char *text) {
  const char *given = json_string_value(json_object_get(object, name));
  return given && strcmp(given, text) == 0;
}

/** Leaves *flag as it is if the field is absent. */
static inline etude_status etude_json_flag(etude_error *error, const json_t *object,
                                           const char *name, bool *flag) {
  const json_t *value = etude_json_field(object, name);
  if (!value) return ETUDE_OK;
  if (!json_is_boolean(value))
    return etude_fail(error, ETUDE_ERR_DATA, "'%s' must be true or false", name);
  *flag = json_is_true(value);
  return ETUDE_OK;
}

/** Refuses a part by its type. */
static inline etude_status etude_json_unsupported(etude_error *error, const char *place,
                                                  const json_t *part, const char *supported) {
  const char *type = json_string_value(json_object_get(part, "type"));
  return etude_fail(error, ETUDE_ERR_DATA, "the %s '%.100s' is not supported; Etude has %s", place,
                    type ? type : "none", supported);
}

#endif
