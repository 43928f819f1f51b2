/* Steps through bytes that should be UTF-8. It needs no Unicode tables, so every build has it. */
#ifndef ETUDE_TEXT_CHARACTERS_H
#define ETUDE_TEXT_CHARACTERS_H

#include "formats/byte_list.h"

#include <stdint.h>

enum { ETUDE_NOT_UTF8 = -1, ETUDE_UNFINISHED = -2 };

typedef struct etude_character {
  int32_t code; /* or ETUDE_NOT_UTF8, or ETUDE_UNFINISHED if more bytes could complete it */
  uint32_t bytes;
} etude_character;

static inline bool etude_continues_character(char byte) {
  return ((uint8_t)byte & 0xC0) == 0x80;
}

/** Needs at < text.bytes. A bad sequence is as long as it could still have been a good one. */
static inline etude_character etude_character_at(etude_span text, size_t at) {
  const uint8_t lead = (uint8_t)text.text[at];
  if (lead < 0x80) return (etude_character){lead, 1};
  if (lead < 0xC2 || lead > 0xF4) return (etude_character){ETUDE_NOT_UTF8, 1};

  const uint32_t bytes = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  /* These bounds keep out overlong forms, surrogates, and codes past U+10FFFF. */
  int least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  int32_t code = lead & (0x7F >> bytes);
  for (uint32_t i = 1; i < bytes; i++) {
    if (at + i == text.bytes) return (etude_character){ETUDE_UNFINISHED, i};
    const uint8_t next = (uint8_t)text.text[at + i];
    if (next < least || next > most) return (etude_character){ETUDE_NOT_UTF8, i};
    code = code << 6 | (next & 0x3F);
    least = 0x80;
    most = 0xBF;
  }
  return (etude_character){code, bytes};
}

/** The character that ends at `end`, which is above 0. */
static inline etude_character etude_character_before(etude_span text, size_t end) {
  size_t start = end - 1;
  while (start > 0 && end - start < 4 && etude_continues_character(text.text[start])) start--;
  const etude_character found = etude_character_at(text, start);
  return start + found.bytes == end ? found : (etude_character){ETUDE_NOT_UTF8, 1};
}

/** Unicode's White_Space. */
static inline bool etude_is_white_space(int32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  return code == 0x85 || code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200A) ||
         code == 0x2028 || code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
}

static inline bool etude_is_ascii_letter(int32_t code) {
  return (uint32_t)((code | 0x20) - 'a') < 26;
}

#endif
