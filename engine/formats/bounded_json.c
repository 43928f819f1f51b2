#include "formats/bounded_json.h"

#include <locale.h>
#include <stdbool.h>
#include <string.h>

/* Three bytes of text can cost Jansson hundreds, so the length alone is no useful bound. */
etude_status etude_json_check_values(etude_error *error, const char *text, size_t bytes,
                                     size_t most) {
  if (bytes <= most) return ETUDE_OK;
  size_t values = 0;
  bool quoted = false;
  for (size_t i = 0; i < bytes; i++) {
    if (quoted && text[i] == '\\')
      i++;
    else if (text[i] == '"')
      quoted = !quoted;
    else if (!quoted && (text[i] == ',' || text[i] == '[' || text[i] == '{'))
      values++;
  }
  if (values <= most) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DATA, "has %zu values, and the limit is %zu", values, most);
}

static etude_status out_of_memory(etude_error *error) {
  return etude_fail(error, ETUDE_ERR_MEMORY, "does not fit in memory");
}

etude_status etude_json_parse(etude_error *error, const char *text, size_t bytes,
                              size_t most_values, json_t **out) {
  ETUDE_TRY(etude_json_check_values(error, text, bytes, most_values));
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  if (!plain) return out_of_memory(error);

  json_error_t problem = {0};
  locale_t own = uselocale(plain);
  *out = json_loadb(text, bytes, JSON_REJECT_DUPLICATES, &problem);
  (void)uselocale(own);
  freelocale(plain);

  if (*out) return ETUDE_OK;
  /* Jansson leaves most failures to allocate unexplained. */
  if (!problem.text[0] || json_error_code(&problem) == json_error_out_of_memory)
    return out_of_memory(error);
  if (json_error_code(&problem) == json_error_stack_overflow)
    return etude_fail(error, ETUDE_ERR_DATA, "is nested more than %d deep", ETUDE_MAX_JSON_DEPTH);
  for (char *letter = problem.text; *letter; letter++)
    if (*letter < ' ' || *letter > '~') *letter = '?';
  return etude_fail(error, ETUDE_ERR_DATA, "is not valid JSON: %s", problem.text);
}

etude_status etude_json_write(etude_error *error, const json_t *value, size_t flags,
                              size_t most_values, char **out) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  if (!plain) return out_of_memory(error);
  locale_t own = uselocale(plain);
  char *text = json_dumps(value, JSON_COMPACT | flags);
  (void)uselocale(own);
  freelocale(plain);
  if (!text) return out_of_memory(error);

  const etude_status status = etude_json_check_values(error, text, strlen(text), most_values);
  if (status)
    etude_json_free_text(text);
  else
    *out = text;
  return status;
}

void etude_json_free_text(char *text) {
  json_free_t release = NULL;
  json_get_alloc_funcs(NULL, &release);
  if (text) release(text);
}
