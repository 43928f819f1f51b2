/* Where random keys come from.
 *
 * A key is a hash of the seed, a place and a call number. The trainer and the loaders name the
 * place (the step and the listener, or the epoch and the sample), so a draw never depends on how
 * many came before it elsewhere. Outside any place, one counter stands in for it. */
#ifndef ETUDE_TENSOR_RANDOM_H
#define ETUDE_TENSOR_RANDOM_H

#include "base/random.h"
#include "tensor/tensor.h"

typedef struct etude_random_place {
  bool entered;
  uint64_t key;
  int64_t first_row; /* of this part of a batch, so that it draws what the whole batch would */
  size_t first_stream;
} etude_random_place;

typedef struct etude_random_stream {
  uint64_t name, calls;
} etude_random_stream;

typedef struct etude_random {
  uint64_t seed, counter;
  etude_random_place place;
  ETUDE_LIST(etude_random_stream) streams; /* used so far in this place and those around it */
} etude_random;

uint64_t etude_hash_text(const char *text);

/** Also restarts the counter. */
void etude_random_seed(etude_context *ctx, uint64_t seed);

/** Returns the place to come back to. */
etude_random_place etude_random_enter(etude_context *ctx, uint64_t key, int64_t first_row);
void etude_random_leave(etude_context *ctx, etude_random_place outer);

/** The next key of a stream: 0, or a module's own, whose calls are counted apart. Needs a frame. */
uint64_t etude_random_key(etude_context *ctx, uint64_t stream);

/** The number of the first element of a tensor, were it part of the whole batch. */
uint64_t etude_random_first_element(const etude_context *ctx, const etude_layout *layout);

#endif
