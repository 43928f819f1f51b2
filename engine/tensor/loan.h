/* Tensors in memory that is somebody else's. */
#ifndef ETUDE_TENSOR_LOAN_H
#define ETUDE_TENSOR_LOAN_H

#include "tensor/tensor.h"

/** Takes the loan, even on failure. A device with its own memory gets a copy. The caller owns *out.
 */
etude_status etude_borrow(etude_context *ctx, etude_layout layout, etude_loan loan,
                          etude_tensor **out);

/** Tells the lender, and clears it. Does nothing if there is none. */
void etude_loan_end(etude_loan *loan);

static inline bool etude_is_borrowed(const etude_storage *storage) {
  return storage->address && storage->address == storage->loan.data;
}

#endif
