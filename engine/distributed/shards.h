/* Storages of which each rank keeps only a part.
 *
 * Tensors on them keep their shapes, and every operator takes them. One that works element by
 * element on such tensors runs on the parts. Any other gets a gathered copy, which is a temporary,
 * so all ranks must call it. A part is the rank's equal piece, and then the few elements that are
 * left over at the end, which all ranks keep. */
#ifndef ETUDE_DISTRIBUTED_SHARDS_H
#define ETUDE_DISTRIBUTED_SHARDS_H

#include "tensor/op.h"

static inline bool etude_is_sharded(const etude_tensor *x) {
  return x->storage && x->storage->part;
}

/** Whether it is all of a storage of ours, and large enough to be worth it. */
bool etude_can_shard(const etude_context *ctx, const etude_tensor *x);

/* These need a frame. */

/** Drops all but this rank's part, if etude_can_shard allows. The ranks' values must be equal. */
etude_tensor *etude_shard(etude_context *ctx, etude_tensor *x);

/** Makes its storage whole again. */
etude_tensor *etude_unshard(etude_context *ctx, etude_tensor *x);

/** x itself, or if it is sharded the same view of a whole copy. */
etude_tensor *etude_gathered(etude_context *ctx, etude_tensor *x);

/** `count` elements of a dense tensor, in the order of memory, outside the gradient graph. */
etude_tensor *etude_flat_view(etude_context *ctx, const etude_tensor *x, int64_t first,
                              int64_t count);

/** Of so many elements, how many each rank keeps alone. */
int64_t etude_piece_length(const etude_context *ctx, int64_t count);

/** For so many elements. The caller must have the tape write it. */
etude_tensor *etude_new_part(etude_context *ctx, etude_dtype dtype, int64_t count);

/** etude_record_again, for a call with a sharded operand. */
etude_tensor *etude_record_sharded(etude_context *ctx, const etude_call *call, bool in_place);

#endif
