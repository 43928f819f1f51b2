#include "text/spelling.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { FULL_WIDTH_OFFSET = 0xFEE0, FULL_WIDTH_BYTES = 3 };

/* The ASCII character whose full-width form starts here, or 0. */
static char narrowed(const uint8_t *at) {
  if (at[0] != 0xEF || (at[1] != 0xBC && at[1] != 0xBD) || (at[2] & 0xC0) != 0x80) return 0;
  const int code = (0xF000 | (at[1] & 0x3F) << 6 | (at[2] & 0x3F)) - FULL_WIDTH_OFFSET;
  return (char)(code > ' ' && code <= '~' ? code : 0);
}

void etude_spelling_key(const char *text, char *key) {
  size_t length = 0;
  while (*text) {
    const char narrow = narrowed((const uint8_t *)text);
    char letter = (char)(narrow ? narrow : *text);
    text += narrow ? FULL_WIDTH_BYTES : 1;
    if (letter >= 'A' && letter <= 'Z') letter = (char)(letter - 'A' + 'a');
    if (letter != ' ' || length == 0 || key[length - 1] != ' ') key[length++] = letter;
  }
  if (length > 1 && key[length - 1] == '.') length--;
  key[length] = '\0';
}

size_t etude_whole_number_bytes(const char *text) {
  const size_t sign = *text == '-';
  const size_t end = sign + strspn(text + sign, "0123456789");
  const bool has_mark = end > sign && (text[end] == '.' || text[end] == ',');
  const bool is_whole = has_mark && (!strcmp(text + end + 1, "0") || !strcmp(text + end + 1, "00"));
  return is_whole ? end : strlen(text);
}
