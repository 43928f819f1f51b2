/* Text to token ids and back: byte-level BPE, WordPiece and plain bytes.
 *
 * A tokenizer never changes once it is made, so any thread may use, retain or release it. To
 * encode, each thread opens an encoder of its own, which holds scratch memory and a word cache.
 * A span here may hold any bytes, zero among them. */
#ifndef ETUDE_TOKENIZER_TOKENIZER_H
#define ETUDE_TOKENIZER_TOKENIZER_H

#include "text/text_file.h"

#include <stdint.h>

typedef struct etude_tokenizer etude_tokenizer;
typedef struct etude_encoder etude_encoder;

enum {
  ETUDE_NO_TOKEN = -1,
  ETUDE_MAX_VOCAB_SIZE = 1 << 21,
  ETUDE_MAX_ENCODED_BYTES = 1 << 28, /* of one text in one call */
};

typedef struct etude_tokenizer_facts {
  int32_t vocab_size; /* one more than the largest id */
  int32_t bos_id, eos_id, unk_id, pad_id, mask_id, cls_id, sep_id; /* or ETUDE_NO_TOKEN */
  int32_t template_ids, pair_template_ids; /* how many are put round one text, and round two */
  uint64_t digest;                         /* of all that determines ids, the same on any machine */
} etude_tokenizer_facts;

/* Making one. Each function copies the allocator, and the caller owns *out. */

/** Paths, of which `tokenizer` or else `vocab` is needed. The others may be NULL. */
typedef struct etude_tokenizer_files {
  const char *tokenizer; /* tokenizer.json */
  const char *vocab;     /* vocab.txt, or with `merges` vocab.json */
  const char *merges;    /* merges.txt */
  const char *config;    /* tokenizer_config.json */
} etude_tokenizer_files;

etude_status etude_tokenizer_load(const etude_allocator *allocator, etude_error *error,
                                  const etude_tokenizer_files *files, etude_tokenizer **out);

/** Each byte is its own id, and the special tokens follow from 256. */
etude_status etude_tokenizer_bytes(const etude_allocator *allocator, etude_error *error,
                                   const etude_span *special_tokens, size_t count,
                                   etude_tokenizer **out);

typedef struct etude_training_request {
  const char *const *paths; /* of text files */
  size_t path_count;
  etude_encoding encoding;
  const etude_span *special_tokens; /* which get the first ids */
  size_t special_count;
  int32_t vocab_size;    /* the most; there are fewer if the pairs run out */
  int64_t min_frequency; /* of a pair that is merged */
} etude_training_request;

/** Learns byte-level BPE, in memory that grows with the distinct words only. */
etude_status etude_tokenizer_train(const etude_allocator *allocator, etude_error *error,
                                   const etude_training_request *request, etude_tokenizer **out);

/** Writes tokenizer.json and tokenizer_config.json, each whole or not at all. Makes the folder. */
etude_status etude_tokenizer_save(const etude_tokenizer *tokenizer, etude_error *error,
                                  const char *folder);

/** Returns its argument. */
etude_tokenizer *etude_tokenizer_retain(etude_tokenizer *tokenizer);

/** Accepts NULL. */
void etude_tokenizer_release(etude_tokenizer *tokenizer);

/* Asking it. What is returned lives as long as the tokenizer. */

const etude_tokenizer_facts *etude_tokenizer_describe(const etude_tokenizer *tokenizer);

/** Gives a token as the vocabulary spells it, or false if none has that id. */
bool etude_tokenizer_token(const etude_tokenizer *tokenizer, int64_t id, etude_span *out);

/** The id of a token that is spelt so, or ETUDE_NO_TOKEN. */
int32_t etude_tokenizer_id(const etude_tokenizer *tokenizer, etude_span token);

/** Whether the id is a marker such as [CLS] or <|endoftext|>. */
bool etude_tokenizer_is_special(const etude_tokenizer *tokenizer, int64_t id);

/** The last place in `text` where it, and whatever follows, can be cut in two without changing the
 *  ids, or 0 if none is found. This lets a text that is too large be encoded in parts. */
size_t etude_tokenizer_last_cut(const etude_tokenizer *tokenizer, etude_span text);

/* Encoding. */

typedef struct etude_encode_request {
  etude_span text;
  etude_span pair;   /* a second text, unless its `text` is NULL */
  bool bare;         /* leaves out the template's ids, such as [CLS] and [SEP] */
  bool literal;      /* reads a special token in the text as ordinary text */
  size_t max_length; /* of the result, or 0 for any; the longer text loses its end first */
} etude_encode_request;

/** Belongs to the encoder, until its next use. */
typedef struct etude_tokens {
  const int32_t *ids;
  const uint8_t *type_ids;
  size_t count;
} etude_tokens;

/** Retains the tokenizer. The caller owns *out, which one thread may use at a time. */
etude_status etude_encoder_open(etude_tokenizer *tokenizer, etude_error *error,
                                etude_encoder **out);

/** Takes any bytes. Where they are not UTF-8, BPE keeps them and WordPiece drops them. */
etude_status etude_encode(etude_encoder *encoder, etude_error *error,
                          const etude_encode_request *request, etude_tokens *out);

/** Accepts NULL. */
void etude_encoder_close(etude_encoder *encoder);

/* Decoding. */

/** Gives the bytes that `id` adds to a text, or false if no token has that id. They may end inside
 *  a character. `first` says that no token came before. */
bool etude_tokenizer_decode(const etude_tokenizer *tokenizer, int64_t id, bool first,
                            etude_span *out);

#endif
