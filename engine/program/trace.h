/* Writes down the operators that a context is asked for, as a program of fixed sizes. Several such
 * traces at different sizes are what lua/etude/program/ makes one general program from. */
#ifndef ETUDE_PROGRAM_TRACE_H
#define ETUDE_PROGRAM_TRACE_H

#include "program/program.h"

typedef struct etude_trace etude_trace;

/** The context must have no tracer, and gradients must stay off. The caller owns *out. */
etude_status etude_trace_begin(etude_context *ctx, etude_trace **out);

/** Declares an input or an output, or names a constant before its first use. Needs a frame. */
void etude_trace_declare(etude_context *ctx, etude_port kind, const char *name,
                         etude_tensor *tensor);

/** Gives the context back its freedom. The trace can still be read. */
void etude_trace_stop(etude_context *ctx, etude_trace *trace);

/** The trace owns the results of these two. */
json_t *etude_trace_json(const etude_trace *trace);
etude_tensor *const *etude_trace_constant(const etude_trace *trace, size_t index);

/** Stops it too. Accepts NULL. */
void etude_trace_close(etude_context *ctx, etude_trace *trace);

#endif
