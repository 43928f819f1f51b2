/* Kinds of character, as the `tokenizers` package sees them. Each takes any code, even a negative
 * one, which is of no kind. */
#ifndef ETUDE_TOKENIZER_CATEGORIES_H
#define ETUDE_TOKENIZER_CATEGORIES_H

#include <stdbool.h>
#include <stdint.h>

typedef enum etude_word_kind {
  ETUDE_LETTER,
  ETUDE_NUMBER,
  ETUDE_SPACE,
  ETUDE_SIGN
} etude_word_kind;

/** For GPT-2's pattern, to which all that is no letter, number or white space is a sign. */
etude_word_kind etude_word_kind_of(int32_t code);

/* For BERT. */
bool etude_is_punctuation(int32_t code);
bool etude_is_accent(int32_t code);
bool etude_is_control(int32_t code);
bool etude_is_ideograph(int32_t code);

#endif
