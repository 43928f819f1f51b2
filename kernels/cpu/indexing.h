/* Kernels that take positions from a tensor. Memory bounds them, so one build serves everywhere. */
#ifndef ETUDE_CPU_INDEXING_H
#define ETUDE_CPU_INDEXING_H

#include "cpu/stage.h"

etude_stage_planner etude_plan_gather, etude_plan_scatter_add, etude_plan_one_hot;

#endif
