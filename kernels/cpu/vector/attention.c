#include "cpu/vector/planners.h"

etude_status ETUDE_ISA_NAME(plan_attention)(etude_cpu *cpu, etude_stage *stage) {
  (void)cpu, (void)stage;
  return ETUDE_OK;
}
