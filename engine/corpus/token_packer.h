/* Tokenizes documents on several threads, into one run of ids in memory. The ids are those that
 * token_writer.h gives, whatever the number of threads. */
#ifndef ETUDE_CORPUS_TOKEN_PACKER_H
#define ETUDE_CORPUS_TOKEN_PACKER_H

#include "tokenizer/tokenizer.h"

typedef struct etude_token_packer etude_token_packer;

typedef struct etude_packing_options {
  etude_tokenizer *tokenizer;
  int32_t end_id;  /* follows each document that has a token, unless it is ETUDE_NO_TOKEN */
  size_t id_bytes; /* 2 or 4 */
  int threads;
} etude_packing_options;

/** Borrows `allocator` and `error` until the packer is closed. The caller owns *out. */
etude_status etude_token_packer_open(const etude_allocator *allocator, etude_error *error,
                                     const etude_packing_options *options,
                                     etude_token_packer **out);

/** Text waits until there is enough for all threads. */
etude_status etude_token_packer_append(etude_token_packer *packer, etude_span text);
etude_status etude_token_packer_end_document(etude_token_packer *packer);

/** Tokenizes the documents that wait. */
etude_status etude_token_packer_flush(etude_token_packer *packer);

/** Gives the ids that have been made since the last call. They are lent until the next use. */
etude_span etude_token_packer_take(etude_token_packer *packer);

/** Accepts NULL. */
void etude_token_packer_close(etude_token_packer *packer);

#endif
