/* Draws a token from its logits. */
#ifndef ETUDE_PROGRAM_SAMPLING_H
#define ETUDE_PROGRAM_SAMPLING_H

#include "program/decoder.h"

/** Applies the temperature, then top-k, then top-p to what is left. Overwrites the logits, and
 *  `order`, which has room for as many. Returns -1 if they give no distribution. */
int64_t etude_sample(float *logits, int64_t *order, int64_t count, const etude_sampling *sampling,
                     double uniform);

#endif
