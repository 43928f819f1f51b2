#include "reference/kernel.h"

void etude_reference_resize(const kernel_call *call) {
  (void)call;
}

void etude_reference_resize_grad(const kernel_call *call) {
  (void)call;
}
