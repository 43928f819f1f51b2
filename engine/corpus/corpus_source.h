/* The rows of a corpus as a native data set. Each has the full length, and whoever takes a batch
 * cuts off the padding that none of its rows needs. */
#ifndef ETUDE_CORPUS_CORPUS_SOURCE_H
#define ETUDE_CORPUS_CORPUS_SOURCE_H

#include "corpus/rows.h"
#include "data/source.h"

/** Copies the corpus, and retains what it points to. With `group_by_length`, rows of like length
 *  that stand near each other in an epoch share a batch. The caller owns *out. */
etude_status etude_corpus_source_open(const etude_allocator *allocator, etude_error *error,
                                      const etude_corpus *corpus, bool group_by_length,
                                      etude_source **out);

/** NULL for a source of another kind. */
const etude_corpus *etude_corpus_of(const etude_source *source);

/** The length to cut a batch to. */
int64_t etude_corpus_batch_length(const etude_source *source, const etude_epoch *epoch,
                                  int64_t batch);

#endif
