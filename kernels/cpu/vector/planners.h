/* The planner of each kernel that has a vector form. */
#ifndef ETUDE_CPU_PLANNERS_H
#define ETUDE_CPU_PLANNERS_H

#include "cpu/stage.h"
#include "cpu/vector/simd.h"

/** Passes a stage to its kernel's planner. */
etude_stage_planner ETUDE_ISA_NAME(plan);

#endif
