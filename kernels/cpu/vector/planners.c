#include "cpu/vector/planners.h"

etude_status ETUDE_ISA_NAME(plan)(etude_cpu *cpu, etude_stage *stage) {
  static etude_stage_planner *const planners[ETUDE_KERNEL_COUNT] = {0};
  etude_stage_planner *const planner = planners[stage->task->kernel];
  return planner ? planner(cpu, stage) : ETUDE_OK;
}
