/* A program is a forward pass as data: a list of operator calls whose sizes are formulas of the
 * batch size and the length. docs/model-folders.md has its JSON form.
 *
 * A program holds no tensors and never changes, so contexts on several threads can share one. It
 * runs through the same operators as any other code, which check it as they would a user's calls.
 */
#ifndef ETUDE_PROGRAM_PROGRAM_H
#define ETUDE_PROGRAM_PROGRAM_H

#include "formats/bounded_json.h"
#include "tensor/context.h"

enum { ETUDE_PROGRAM_VERSION = 1 };

typedef struct etude_program etude_program;

/** Retains `root`. The caller owns *out. An explanation completes "the program ...". */
etude_status etude_program_open(const etude_allocator *allocator, etude_error *error, json_t *root,
                                etude_program **out);

/** Accepts NULL. */
void etude_program_close(etude_program *program);

typedef enum etude_port {
  ETUDE_PORT_INPUT,
  ETUDE_PORT_CONSTANT, /* a weight, or any other tensor that the trace did not see made */
  ETUDE_PORT_OUTPUT,
  ETUDE_PORT_KINDS,
} etude_port;

size_t etude_program_ports(const etude_program *program, etude_port kind);

/** Lasts as long as the program. */
const char *etude_program_port_name(const etude_program *program, etude_port kind, size_t index);

/** Records the program on the tape. Each list is in the order of its ports. On success the caller
 *  owns the outputs. */
etude_status etude_program_run(etude_context *ctx, const etude_program *program,
                               etude_tensor *const *inputs, etude_tensor *const *constants,
                               etude_tensor **outputs);

#endif
