/* A file of tokenized documents, which is mapped and so may be larger than memory.
 *
 * In order, each padded with zeros to a multiple of 8 bytes, and little-endian: the ids of all
 * documents, an etude_document for each, the writer's notes, and an etude_token_footer. */
#ifndef ETUDE_CORPUS_TOKEN_FILE_H
#define ETUDE_CORPUS_TOKEN_FILE_H

#include "text/text_file.h"

#define ETUDE_TOKEN_FILE_MAGIC UINT64_C(0x4B4F544544555445) /* "ETUDETOK" */

enum { ETUDE_TOKEN_FILE_VERSION = 1, ETUDE_TOKEN_FILE_ALIGNMENT = 8 };

typedef struct etude_document {
  int64_t end;      /* it starts where the one before it ends */
  int32_t boundary; /* how many ids its prompt has, or the first text of its pair */
  float label;      /* a class's number from 0, or a score */
} etude_document;

typedef struct etude_token_footer {
  int64_t tokens, documents, notes_bytes;
  uint32_t id_bytes; /* 2 or 4 */
  uint32_t version;
  uint64_t magic;
  uint64_t checksum; /* etude_hash_content of all before it */
} etude_token_footer;

typedef struct etude_token_file {
  etude_allocator allocator;
  int references; /* changed only on the context's thread */
  void *mapping;
  size_t bytes;
  etude_token_footer footer;
  const etude_document *documents;
  etude_span notes;
  uint64_t contents_hash; /* of the ids and the documents alone */
} etude_token_file;

/** Reads the whole file once, and gives ETUDE_ERR_DATA if it is damaged or of another version.
 *  The caller owns *out. */
etude_status etude_token_file_open(const etude_allocator *allocator, etude_error *error,
                                   const char *path, etude_token_file **out);

/** Returns its argument. */
etude_token_file *etude_token_file_retain(etude_token_file *file);

/** Accepts NULL. */
void etude_token_file_release(etude_token_file *file);

static inline int64_t etude_token_at(const etude_token_file *file, int64_t position) {
  if (file->footer.id_bytes == sizeof(uint16_t)) return ((const uint16_t *)file->mapping)[position];
  return ((const uint32_t *)file->mapping)[position];
}

/** Also takes the number of documents, which gives the end of the last. */
static inline int64_t etude_document_start(const etude_token_file *file, int64_t document) {
  return document ? file->documents[document - 1].end : 0;
}

/** The document that holds a position. */
int64_t etude_document_at(const etude_token_file *file, int64_t position);

#endif
