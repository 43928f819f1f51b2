/* Tokenizes documents into a token file, in memory that does not grow with their size or number. */
#ifndef ETUDE_CORPUS_TOKEN_WRITER_H
#define ETUDE_CORPUS_TOKEN_WRITER_H

#include "tokenizer/tokenizer.h"

typedef struct etude_token_writer etude_token_writer;

typedef struct etude_writing_options {
  const char *path;
  etude_tokenizer *tokenizer;
  bool literal;   /* reads a special token in the text as ordinary text */
  int32_t end_id; /* follows each appended document, unless it is ETUDE_NO_TOKEN */
} etude_writing_options;

/** Until the commit there is only a locked file PATH.*.part, so one without a lock is abandoned.
 *  Borrows `allocator` and `error` until the writer is closed. The caller owns *out. */
etude_status etude_token_writer_open(const etude_allocator *allocator, etude_error *error,
                                     const etude_writing_options *options,
                                     etude_token_writer **out);

/** Extends the document. Its ids are those of its whole text, however that is cut into calls. */
etude_status etude_token_writer_append(etude_token_writer *writer, etude_span text);

/** Makes what the document has so far its prompt. No token spans this place. */
etude_status etude_token_writer_end_prompt(etude_token_writer *writer);

/** A document without any token is left out. */
etude_status etude_token_writer_end_document(etude_token_writer *writer);

/** Adds a whole document. */
etude_status etude_token_writer_add_labelled(etude_token_writer *writer,
                                             const etude_encode_request *request, float label);

/** Gives the file its name. Whatever the result, only closing may follow. */
etude_status etude_token_writer_commit(etude_token_writer *writer, etude_span notes);

/** Discards a file that was not committed. Accepts NULL. */
void etude_token_writer_close(etude_token_writer *writer);

#endif
