/* A build without oneDNN, in which our own kernels take every task. */
#include "cpu/onednn/onednn.h"
#include "cpu/onednn/version.h"

const char *etude_onednn_version(void) {
  return NULL;
}

bool etude_onednn_has_bfloat16(void) {
  return false;
}

void etude_onednn_close(etude_onednn *onednn) {
  (void)onednn;
}

etude_status etude_onednn_plan_matmul(etude_cpu *cpu, etude_stage *stage) {
  (void)cpu;
  (void)stage;
  return ETUDE_OK;
}

etude_status etude_onednn_plan_conv(etude_cpu *cpu, etude_stage *stage) {
  (void)cpu;
  (void)stage;
  return ETUDE_OK;
}
