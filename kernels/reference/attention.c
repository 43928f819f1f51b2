#include "reference/kernel.h"

void etude_reference_attention(const kernel_call *call) {
  (void)call;
}

void etude_reference_attention_grad(const kernel_call *call) {
  (void)call;
}
