/* Checks all that can be checked of a shard, and keeps nothing. */
#ifndef ETUDE_STREAMING_VERIFY_H
#define ETUDE_STREAMING_VERIFY_H

#include "mds/index.h"

/** Its sizes, every hash that this build has, its offsets, and that each cell but a pickle decodes.
 *  A message starts with the shard's address. */
etude_status etude_verify_shard(const etude_mds_index *index, const etude_mds_entry *entry,
                                etude_error *error);

#endif
