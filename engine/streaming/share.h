/* Which positions of a batch one rank reads. The batch is the same for any number of ranks, and a
 * node keeps to the same few lanes, so it needs only about its share of the shards. */
#ifndef ETUDE_STREAMING_SHARE_H
#define ETUDE_STREAMING_SHARE_H

#include "base/status.h"
#include "data/epoch.h"

etude_status etude_check_share(etude_error *error, etude_share share);

/** Writes the rank's positions in rising order, and returns how many: at most
 *  etude_share_most_rows. In a short batch a rank may have none. */
int64_t etude_share_positions(etude_share share, int64_t lanes, const etude_epoch *epoch,
                              int64_t batch, int64_t *out);

int64_t etude_share_most_rows(etude_share share, const etude_epoch *epoch);

/** Whether the rank's node reads that lane, as a rule. */
bool etude_share_has_lane(etude_share share, int64_t lanes, const etude_epoch *epoch, int64_t lane);

#endif
