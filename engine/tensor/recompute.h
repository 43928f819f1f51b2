/* Activation checkpointing: values that gradients need are made again instead of being kept.
 *
 * While a region is open, each storage that it makes gets an empty twin. The gradient graph saves
 * the twins, and the region notes every call in terms of them. Backward puts those calls on the
 * tape once more, with the same random keys, so no user code runs twice and no bit changes. */
#ifndef ETUDE_TENSOR_RECOMPUTE_H
#define ETUDE_TENSOR_RECOMPUTE_H

#include "tensor/op.h"

typedef struct etude_region etude_region;

/** Makes the context's region. There must be none. */
etude_status etude_region_open(etude_context *ctx);

/** The region lives on while the gradient graph refers to it. Does nothing if none is open. */
void etude_region_close(etude_context *ctx);

etude_region *etude_region_retain(etude_region *region);

/** Accepts NULL. */
void etude_region_release(etude_context *ctx, etude_region *region);

/** Notes a call in the open region, just before it goes on the tape. Needs a frame. */
void etude_region_note(etude_context *ctx, const etude_call *call, bool in_place);

/** A view like x: of its twin if the open region made it. Returns a value of the open frame. */
etude_tensor *etude_region_stand_in(etude_context *ctx, const etude_tensor *x);

/** Fails if the region is still open, or if what it read from outside has been overwritten. */
etude_status etude_region_check(etude_context *ctx, const etude_region *region);

/** Records the calls again, the first time that it is asked. Needs a frame. */
void etude_region_replay(etude_context *ctx, etude_region *region);

#endif
