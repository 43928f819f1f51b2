/* One thread's memory for encoding. */
#ifndef ETUDE_TOKENIZER_ENCODER_H
#define ETUDE_TOKENIZER_ENCODER_H

#include "tokenizer/heap.h"
#include "tokenizer/parts.h"

enum { ETUDE_CACHE_BITS = 15, ETUDE_CACHED_WORD_BYTES = 16, ETUDE_CACHED_IDS = 7 };

typedef struct etude_cached_word {
  uint64_t key[2];
  uint16_t bytes, count;
  int32_t ids[ETUDE_CACHED_IDS];
} etude_cached_word;

/** A token of a word that is being merged. */
typedef struct etude_symbol {
  int32_t id;
  int32_t previous, next;
  int32_t rank; /* of its merge with the next, or -1 */
} etude_symbol;

/** One of the tokenizer's splits. A stage without a matcher follows the last. */
typedef struct etude_split_stage {
  etude_encoder *encoder;
  etude_matcher *matcher;
  bool keeps_gaps;
} etude_split_stage;

struct etude_encoder {
  etude_tokenizer *tokenizer;
  const etude_allocator *allocator;
  etude_error *error; /* of the call in progress */
  bool literal;       /* likewise */
  size_t enough;      /* the count of `ids` at which a text that will be truncated may stop */
  bool has_enough;

  etude_normalizer normalizer;
  etude_split_stage stages[ETUDE_MAX_SPLITS + 1];
  etude_byte_list prefixed, spelt;
  ETUDE_LIST(etude_symbol) symbols;
  etude_heap merges;
  etude_cached_word *cache; /* each word has one place, which it takes from any other */

  etude_id_list ids; /* of both texts, whole */
  etude_id_list result;
  ETUDE_LIST(uint8_t) type_ids;
};

/** Appends the ids of a text, without the template, to encoder->ids. Unless `wanted` is 0, it
 *  stops after the word that makes them so many. The `tokenizers` package does too, and which of
 *  two truncated texts counts as the longer depends on that. */
etude_status etude_encode_text(etude_encoder *encoder, etude_span text, size_t wanted);

/* Each appends a word's tokens to encoder->ids, which has room for one for each byte. They return
 * false if memory runs out. */
bool etude_bpe_encode(etude_encoder *encoder, etude_span word);
bool etude_wordpiece_encode(etude_encoder *encoder, etude_span word);

#endif
