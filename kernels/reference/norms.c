#include "reference/kernel.h"

void etude_reference_layer_norm(const kernel_call *call) {
  (void)call;
}

void etude_reference_layer_norm_grad(const kernel_call *call) {
  (void)call;
}

void etude_reference_group_norm(const kernel_call *call) {
  (void)call;
}

void etude_reference_group_norm_grad(const kernel_call *call) {
  (void)call;
}
