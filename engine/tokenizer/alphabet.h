/* How byte-level vocabularies spell bytes: a printable Latin-1 byte as that character, and the
 * other 68, in order, as U+0100 onwards. */
#ifndef ETUDE_TOKENIZER_ALPHABET_H
#define ETUDE_TOKENIZER_ALPHABET_H

#include "text/text_file.h"

enum { ETUDE_BYTE_VALUES = 256, ETUDE_ALPHABET_END = 0x100 + 68 };

/** Writes one or two bytes of UTF-8 to `room`. */
etude_span etude_alphabet_spell(uint8_t byte, char room[2]);

/** The byte that a character stands for, or -1. */
int etude_alphabet_byte(int32_t code);

#endif
