#include "reference/kernel.h"

void etude_reference_argsort(const kernel_call *call) {
  (void)call;
}

void etude_reference_scan(const kernel_call *call) {
  (void)call;
}
