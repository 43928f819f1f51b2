/* Tokens that are cut out of a text before it is split into words. */
#ifndef ETUDE_TOKENIZER_ADDED_TOKENS_H
#define ETUDE_TOKENIZER_ADDED_TOKENS_H

#include "tokenizer/alphabet.h"
#include "tokenizer/pair_table.h"

enum { ETUDE_MAX_ADDED_TOKEN_BYTES = 1024 };

typedef struct etude_added_token {
  bool exists;
  bool is_special;
  bool strips_left, strips_right; /* it takes in the white space on that side */
  int32_t id;
} etude_added_token;

/** A trie. All zero is the empty set. */
typedef struct etude_added_tokens {
  etude_pair_table edges;              /* from a node and a byte; the root is node 0 */
  ETUDE_LIST(etude_added_token) nodes; /* the token that ends at node i + 1 */
  bool starts_one[ETUDE_BYTE_VALUES];
} etude_added_tokens;

/** `text` is not empty. Returns false if it does not fit. */
bool etude_added_tokens_insert(const etude_allocator *allocator, etude_added_tokens *set,
                               etude_span text, etude_added_token token);

/** Finds the longest of the tokens that start first, from `from` on, or gives NULL. */
const etude_added_token *etude_added_tokens_find(const etude_added_tokens *set, etude_span text,
                                                 size_t from, size_t *start, size_t *end);

void etude_added_tokens_free(const etude_allocator *allocator, etude_added_tokens *set);

#endif
