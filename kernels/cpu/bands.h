/* A sample is often too coarse a row: one image may outgrow the cache, and one sample cannot occupy
 * many threads. A task that treats all pixels or positions alike is therefore planned as if each
 * band of them were a sample. */
#ifndef ETUDE_CPU_BANDS_H
#define ETUDE_CPU_BANDS_H

#include "backend.h"

/** Returns how many bands each sample is cut into. Unless that is 1, `banded` is the same work with
 *  a band for each row. The count depends on the sample's shape alone, so neighbours agree. */
int64_t etude_cut_into_bands(const etude_task *task, etude_task *banded);

#endif
