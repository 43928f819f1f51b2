/* The operators that a program can hold. Their names are part of the stored format. */
#ifndef ETUDE_PROGRAM_INSTRUCTIONS_H
#define ETUDE_PROGRAM_INSTRUCTIONS_H

#include "ops/ops.h"

typedef struct etude_instruction etude_instruction;

typedef struct etude_operands {
  const etude_instruction *instruction;
  etude_attributes attributes; /* with the instruction's variant, and an axis that exists */
  etude_layout result;         /* row-major */
  size_t count;
  etude_tensor **in; /* as the signature says; a number is a tensor without storage */
} etude_operands;

/** Which positions of its inputs one position of the result comes from. */
typedef enum etude_reach {
  ETUDE_REACH_OWN,       /* its own, or all along an axis that the result lacks */
  ETUDE_REACH_AXIS,      /* any along the attributes' axis */
  ETUDE_REACH_LAST_AXIS, /* any along that */
  ETUDE_REACH_RESHAPED,  /* its own in row-major order */
  ETUDE_REACH_EARLIER,   /* its own and earlier ones along the third axis: causal attention */
  ETUDE_REACH_ANY,
} etude_reach;

struct etude_instruction {
  const char *name;
  const char *op; /* the name of the etude_op whose calls it stands for; NULL for element-wise */
  int32_t variant;
  etude_reach reach;
  /** A letter for each argument: t a tensor, o a tensor or nothing, x a tensor or a number, then
   *  for the call's scalars i an integer, r a real, n either. A last * repeats the letter before.
   */
  const char *signature;
  etude_tensor *(*replay)(etude_context *ctx, const etude_operands *operands);
};

/** Both return NULL if there is none. */
const etude_instruction *etude_instruction_named(const char *name);
const etude_instruction *etude_instruction_for(const etude_call *call);

/** The arguments of attention. */
enum { ETUDE_QUERY, ETUDE_KEY, ETUDE_VALUE, ETUDE_MASK, ETUDE_SLOPES, ETUDE_SCALE };

#endif
