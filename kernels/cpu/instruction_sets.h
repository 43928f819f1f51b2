/* The choice, at run time, among the builds of the vector kernels. */
#ifndef ETUDE_CPU_INSTRUCTION_SETS_H
#define ETUDE_CPU_INSTRUCTION_SETS_H

#include "cpu/stage.h"

typedef struct etude_instruction_set {
  const char *name;
  etude_stage_planner *plan;
  bool (*is_supported)(void);
  bool for_tests; /* chosen only by name */
} etude_instruction_set;

/** A NULL name asks for the widest that this processor has. */
etude_status etude_choose_instruction_set(etude_error *error, const char *name,
                                          const etude_instruction_set **out);

#endif
