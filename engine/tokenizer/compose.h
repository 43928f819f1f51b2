/* Writes the tokenizer.json of a tokenizer that has none. Each function that gives JSON gives a new
 * reference, or NULL if memory runs out. */
#ifndef ETUDE_TOKENIZER_COMPOSE_H
#define ETUDE_TOKENIZER_COMPOSE_H

#include "tokenizer/parts.h"

enum { ETUDE_MAX_SPECIAL_TOKENS = 4096 };

json_t *etude_compose_bpe(json_t *vocab, json_t *merges, bool splits_like_gpt2,
                          bool adds_prefix_space);

/** `config` has BertTokenizer's options, and may be NULL. The vocabulary has the three tokens. */
json_t *etude_compose_bert(json_t *vocab, const json_t *config, const char *unknown,
                           const char *cls, const char *sep);

/** Adds a token to the root's `added_tokens`, unless it is there. `flags` may be NULL, for a
 * special token. Returns false if memory runs out. */
bool etude_compose_added(json_t *root, const char *content, json_int_t id, const json_t *flags);

/** Refuses special tokens that are no text, that repeat, or that could be taken for a byte. */
etude_status etude_check_special_tokens(etude_error *error, const etude_span *tokens, size_t count);

/** Makes byte-level BPE in which a token's id is its number among `words`. These are spelt in the
 *  alphabet, apart from `special_count` special tokens that start at the id `first_special`.
 *  None has more than ETUDE_MAX_ADDED_TOKEN_BYTES. */
etude_status etude_tokenizer_from_merges(const etude_allocator *allocator, etude_error *error,
                                         const etude_word_table *words,
                                         const etude_merge_list *merges, size_t first_special,
                                         size_t special_count, etude_tokenizer **out);

#endif
