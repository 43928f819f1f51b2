/* The reference kernels, for back ends on the host that have no faster way to do a task. */
#ifndef ETUDE_REFERENCE_H
#define ETUDE_REFERENCE_H

#include "backend.h"

/** Does any task at once, on the calling thread, without allocating. */
void etude_reference_run(const etude_task *task, const etude_arguments *arguments,
                         etude_fault *fault);

/** RAdam's correction for the variance of its step size (Liu et al., 2020), at a step from 1. It is
 *  0 until that variance can be estimated. */
double etude_adam_rectifier(double beta2, double step);

#endif
