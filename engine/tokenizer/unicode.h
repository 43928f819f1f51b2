/* The stages that need utf8proc or PCRE2: normalising text, and splitting it into words. In a build
 * without those, each of them fails and says so. */
#ifndef ETUDE_TOKENIZER_UNICODE_H
#define ETUDE_TOKENIZER_UNICODE_H

#include "tokenizer/word_table.h"

/** Lets a tokenizer be refused when it is made, not when it is first used. */
etude_status etude_unicode_require(etude_error *error);

/* Normalising. The steps run in this order. */

enum {
  ETUDE_CLEAN = 1,         /* drops control characters, and makes all white space ' ' */
  ETUDE_SPACE_CJK = 2,     /* puts spaces round each ideograph */
  ETUDE_STRIP_ACCENTS = 4, /* NFD, without non-spacing marks */
  ETUDE_COMPOSE = 8,       /* NFC */
  ETUDE_LOWERCASE = 16,
};

/** All zero but for `steps` is ready for use. */
typedef struct etude_normalizer {
  int steps;
  etude_byte_list text; /* the result */
  ETUDE_LIST(int32_t) codes;
  ETUDE_LIST(uint64_t) marks;
} etude_normalizer;

/** Bytes that are not UTF-8 stay, unless the steps clean. */
etude_status etude_normalize(const etude_allocator *allocator, etude_error *error,
                             etude_normalizer *normalizer, etude_span text);

static inline void etude_normalizer_free(const etude_allocator *allocator,
                                         etude_normalizer *normalizer) {
  etude_free(allocator, normalizer->text.items);
  etude_free(allocator, normalizer->codes.items);
  etude_free(allocator, normalizer->marks.items);
}

/* Splitting. */

/** Receives words, none of them empty, in order. A failure ends the split. */
typedef struct etude_word_sink {
  etude_status (*take)(void *user, etude_span word);
  void *user;
  etude_error *error;
} etude_word_sink;

/** As GPT-2's pattern does. Bytes that are not UTF-8 count as punctuation. */
etude_status etude_split_like_gpt2(etude_span text, const etude_word_sink *sink);

/** At white space, which is dropped, and round each punctuation mark. */
etude_status etude_split_like_bert(etude_span text, const etude_word_sink *sink);

/** A regular expression, which threads may share. Each needs a matcher of its own. */
typedef struct etude_pattern etude_pattern;
typedef struct etude_matcher etude_matcher;

/** Takes Oniguruma's syntax, as tokenizer.json has it, and refuses what PCRE2 would read otherwise.
 *  Borrows the allocator until the pattern and its matchers are closed. The caller owns *out. */
etude_status etude_pattern_open(const etude_allocator *allocator, etude_error *error,
                                const char *source, etude_pattern **out);

/** Accepts NULL. */
void etude_pattern_close(etude_pattern *pattern);

/** Borrows the pattern. The caller owns *out. */
etude_status etude_matcher_open(const etude_pattern *pattern, etude_error *error,
                                etude_matcher **out);

/** Accepts NULL. */
void etude_matcher_close(etude_matcher *matcher);

/** Gives each match, and with `keeps_gaps` what lies between them. A run of bytes that are not
 *  UTF-8 is a word of its own. */
etude_status etude_split_by_pattern(etude_matcher *matcher, bool keeps_gaps, etude_span text,
                                    const etude_word_sink *sink);

#endif
