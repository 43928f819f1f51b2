/* When each shard is needed in what is left of an epoch. */
#ifndef ETUDE_STREAMING_SCHEDULE_H
#define ETUDE_STREAMING_SCHEDULE_H

#include "streaming/share.h"
#include "streaming/stream_set.h"

typedef struct etude_need etude_need;
struct etude_need {
  int64_t first, end; /* the positions of its window */
  size_t shard;
  const etude_need *next; /* of the same shard */
};

typedef struct etude_schedule {
  size_t count;
  etude_need *needs;           /* by their first position */
  const etude_need **upcoming; /* of each shard */
} etude_schedule;

/** For the share's node, from that batch on. Release *out whatever this returns. */
etude_status etude_schedule_make(const etude_stream_set *set, etude_error *error,
                                 const etude_stream_plan *plan, const etude_epoch *epoch,
                                 etude_share share, int64_t first_batch, etude_schedule *out);

void etude_schedule_release(const etude_stream_set *set, etude_schedule *schedule);

/** The first need of a shard that is not over at `position`, or NULL. The position may never go
 *  back. */
const etude_need *etude_schedule_next(etude_schedule *schedule, size_t shard, int64_t position);

#endif
