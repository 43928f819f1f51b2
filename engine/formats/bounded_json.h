/* Jansson, with a bound on its memory and without the host's locale. */
#ifndef ETUDE_FORMATS_BOUNDED_JSON_H
#define ETUDE_FORMATS_BOUNDED_JSON_H

#include "base/status.h"

#include <jansson.h>

enum { ETUDE_MAX_JSON_DEPTH = 2048 }; /* Jansson's own */

/** Refuses more than about `most` values, without parsing. */
etude_status etude_json_check_values(etude_error *error, const char *text, size_t bytes,
                                     size_t most);

/** Refuses repeated keys, and more than about `most_values` values. The caller owns *out.
 *  An explanation of ETUDE_ERR_DATA completes "the text ...". */
etude_status etude_json_parse(etude_error *error, const char *text, size_t bytes,
                              size_t most_values, json_t **out);

/** Writes compact text that etude_json_parse accepts under the same bound. The caller frees *out
 *  with etude_json_free_text. */
etude_status etude_json_write(etude_error *error, const json_t *value, size_t flags,
                              size_t most_values, char **out);

/** Accepts NULL. */
void etude_json_free_text(char *text);

#endif
