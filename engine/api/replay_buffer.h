/* Makes batches from a queue: its new samples, and to fill up, some of those that came before. */
#ifndef ETUDE_API_REPLAY_BUFFER_H
#define ETUDE_API_REPLAY_BUFFER_H

#include "api/queue.h"
#include "tensor/tensor.h"

typedef struct etude_replay_sizes {
  int64_t batch;
  int64_t capacity;    /* at least a batch */
  int64_t least_fresh; /* from 1 to a batch */
} etude_replay_sizes;

typedef struct etude_replay_buffer {
  etude_queue *queue;
  etude_replay_sizes sizes;
  float *samples;
  int64_t *chosen; /* the places of the last batch */
  void *field;     /* room for any one field of a batch */
  int64_t total;   /* samples so far, of which the last are kept */
  int64_t fresh;   /* of those, in no batch yet */
} etude_replay_buffer;

/** Retains the queue. Close it even on failure. */
etude_status etude_replay_buffer_open(etude_context *ctx, etude_queue *queue,
                                      etude_replay_sizes sizes, etude_replay_buffer *out);

/** Accepts one that is all zero. */
void etude_replay_buffer_close(etude_replay_buffer *self);

/** Takes what the next batch has room for from the queue. Returns whether that is enough. */
bool etude_replay_buffer_gather(etude_replay_buffer *self);

/** Chooses the next batch, once there is enough. */
void etude_replay_buffer_choose(etude_replay_buffer *self, uint64_t key);

/* These return values of the open frame. */

/** Of the batch that was chosen. */
etude_tensor *etude_replay_buffer_field(etude_context *ctx, const etude_replay_buffer *self,
                                        int field);

/** All that it keeps, oldest first, as float32 [samples, width]. */
etude_tensor *etude_replay_buffer_save(etude_context *ctx, const etude_replay_buffer *self);

/** Takes the newest that fit. */
etude_status etude_replay_buffer_restore(etude_context *ctx, etude_replay_buffer *self,
                                         etude_tensor *saved, int64_t fresh);

#endif
