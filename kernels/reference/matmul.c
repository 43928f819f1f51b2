#include "reference/kernel.h"

void etude_reference_matmul(const kernel_call *call) {
  const tensor *a = &call->in[0];
  const tensor *b = &call->in[1];
  const tensor *bias = &call->in[2];
  const tensor *y = &call->out[0];
  const int rows = y->layout.rank - 2;
  const int columns = y->layout.rank - 1;

  for (position at = first_in(&y->layout); !at.done; advance(&at)) {
    const position row = moved_to(at, columns, 0);
    const position column = moved_to(at, rows, 0);
    const int64_t a_start = offset_at(a, &row);
    const int64_t b_start = offset_at(b, &column);
    double sum = 0;
    for (int64_t k = 0; k < a->layout.shape[columns]; k++)
      sum += load(a, a_start + k * a->layout.strides[columns]) *
             load(b, b_start + k * b->layout.strides[rows]);
    store(y, offset_at(y, &at), sum + load_or(bias, at.index[columns], 0));
  }
}
