/* What one call of a predictor has to itself: a context that borrows the weights. */
#ifndef ETUDE_PREDICTOR_WORKSPACE_H
#define ETUDE_PREDICTOR_WORKSPACE_H

#include "predictor/predictor.h"
#include "predictor/recycler.h"

struct etude_workspace {
  etude_workspace *older;
  atomic_bool is_taken;
  const etude_predictor *predictor;
  etude_recycler recycler; /* not for tensors' memory, which the context's pool recycles */
  etude_recycler pixel_recycler;
  etude_allocator pixels;
  etude_context *ctx;
  etude_encoder *encoder;                        /* made at first use */
  etude_tensor **inputs, **constants, **outputs; /* by port */
};

/** Where a call's answer goes. */
typedef struct etude_answer_room {
  const char *name; /* of the output, or NULL for the usual one */
  float *values;
  size_t count;
} etude_answer_room;

/** Finds one that is free, or makes one. A failure is explained to the thread. */
etude_status etude_workspace_take(etude_predictor *predictor, etude_workspace **out);

/** Lets go of the inputs and the outputs. */
void etude_workspace_clear(etude_workspace *self);

/** Passes a failure on from its context to the thread, and returns the status. */
etude_status etude_workspace_give_back(etude_workspace *self, etude_status status);

void etude_workspaces_close(etude_predictor *predictor);

/** Copies elements to an input port, in that port's type. */
etude_status etude_workspace_set_input(etude_workspace *self, size_t port, etude_layout layout,
                                       const void *elements);

/** Likewise, for a program that must have no other input. */
etude_status etude_workspace_set_only_input(etude_workspace *self, etude_layout layout,
                                            const void *elements);

/** Runs the program on the inputs that have been set. */
etude_status etude_workspace_answer(etude_workspace *self, etude_answer_room room);

/** The tokens belong to the workspace, until its next use. */
etude_status etude_workspace_encode(etude_workspace *self, const etude_encode_request *request,
                                    etude_tokens *out);

#endif
