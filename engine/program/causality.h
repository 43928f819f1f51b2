/* Finds out whether a program for one sequence can be run on its newest positions alone.
 *
 * It can if each value that depends on the input or the length has the positions along one axis,
 * and only causal attention looks from one position to another. Values that depend on the length
 * but not on the input, such as a table of positions, are computed whole and then cut. */
#ifndef ETUDE_PROGRAM_CAUSALITY_H
#define ETUDE_PROGRAM_CAUSALITY_H

#include "program/values.h"

/** The only axis whose size follows the length, or -1. */
int etude_length_axis(const etude_program_value *value);

/** Marks the values that depend on the input, and says whether the above holds of them. */
etude_status etude_find_causality(etude_context *ctx, const etude_program *program, bool *varies,
                                  bool *is_causal);

#endif
