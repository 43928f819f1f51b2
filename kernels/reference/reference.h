/* The reference kernels, for back ends on the host that have no faster way to do a task. */
#ifndef ETUDE_REFERENCE_H
#define ETUDE_REFERENCE_H

#include "backend.h"

/** Does any task at once, on the calling thread, without allocating. */
void etude_reference_run(const etude_task *task, const etude_arguments *arguments,
                         etude_fault *fault);

#endif
