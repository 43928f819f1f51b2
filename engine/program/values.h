/* The inside of a program. Its values are numbered: the inputs, the constants, then one for each
 * instruction. */
#ifndef ETUDE_PROGRAM_VALUES_H
#define ETUDE_PROGRAM_VALUES_H

#include "program/instructions.h"
#include "program/program.h"

typedef struct etude_extent {
  int64_t batch, length;
} etude_extent;

/** plus + batch * B + length * T + both * B * T. */
typedef struct etude_formula {
  int64_t plus, batch, length, both;
} etude_formula;

typedef enum etude_argument_kind {
  ETUDE_ARGUMENT_ABSENT,
  ETUDE_ARGUMENT_VALUE,
  ETUDE_ARGUMENT_INTEGER,
  ETUDE_ARGUMENT_REAL, /* real + the formula */
} etude_argument_kind;

typedef struct etude_argument {
  etude_argument_kind kind;
  size_t value;
  etude_formula formula;
  double real;
} etude_argument;

typedef struct etude_program_value {
  const char *name;
  etude_dtype dtype;
  int rank;
  etude_formula shape[ETUDE_MAX_RANK];
  size_t last_use; /* the last value that is made from it; past the end for an output */

  const etude_instruction *instruction; /* NULL for an input or a constant */
  etude_attributes attributes;
  size_t argument_count;
  etude_argument *arguments;
} etude_program_value;

typedef struct etude_output {
  const char *name;
  size_t value;
} etude_output;

struct etude_program {
  etude_allocator allocator;
  json_t *root; /* owns the names */
  size_t ports[ETUDE_PORT_KINDS];
  size_t value_count;
  etude_program_value *values;
  etude_output *outputs;
};

static inline bool etude_follows_length(etude_formula formula) {
  return formula.length || formula.both;
}

/** Wraps on overflow, which gives a size that no operator accepts or none that a tensor has. */
int64_t etude_evaluate(etude_formula formula, etude_extent extent);

/** Gives an instruction's result from its operands, in place of the instruction's own way. */
typedef etude_tensor *etude_interception(etude_context *ctx, size_t value, etude_operands *operands,
                                         void *user);

typedef struct etude_execution {
  etude_tensor *const *inputs, *const *constants;
  etude_extent extent;
  /** Optional. The values that are marked cover only the last `recent` positions of the length,
   *  and go through `intercept`. */
  const bool *is_recent;
  int64_t recent;
  etude_interception *intercept;
  void *user;
} etude_execution;

/** As etude_program_run, which works out the extent from the inputs. */
etude_status etude_program_execute(etude_context *ctx, const etude_program *program,
                                   const etude_execution *execution, etude_tensor **outputs);

#endif
