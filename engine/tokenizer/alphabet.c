#include "tokenizer/alphabet.h"

/* Where the three unprintable stretches go: 0x00 to 0x20, 0x7F to 0xA0, and the soft hyphen. */
enum { LOW_CODES = 0x100, HIGH_CODES = 0x121, SOFT_HYPHEN_CODE = 0x143, SOFT_HYPHEN = 0xAD };

static int32_t code_of(uint8_t byte) {
  if (byte <= ' ') return LOW_CODES + byte;
  if (byte >= 0x7F && byte <= 0xA0) return HIGH_CODES + byte - 0x7F;
  return byte == SOFT_HYPHEN ? SOFT_HYPHEN_CODE : byte;
}

etude_span etude_alphabet_spell(uint8_t byte, char room[2]) {
  const int32_t code = code_of(byte);
  if (code < 0x80) {
    room[0] = (char)code;
    return (etude_span){room, 1};
  }
  room[0] = (char)(0xC0 | code >> 6);
  room[1] = (char)(0x80 | (code & 0x3F));
  return (etude_span){room, 2};
}

int etude_alphabet_byte(int32_t code) {
  if (code < 0 || code >= ETUDE_ALPHABET_END) return -1;
  if (code < LOW_CODES) return code_of((uint8_t)code) == code ? code : -1;
  if (code < HIGH_CODES) return code - LOW_CODES;
  return code == SOFT_HYPHEN_CODE ? SOFT_HYPHEN : code - HIGH_CODES + 0x7F;
}
