/* What the operators that make views share. */
#ifndef ETUDE_OPS_VIEW_H
#define ETUDE_OPS_VIEW_H

#include "ops/rules.h"

/** Makes output 0 a view of input 0, `skip` elements further on, and links the call. */
etude_tensor *etude_link_view(etude_context *ctx, etude_call *call, etude_layout layout,
                              int64_t skip);

/** If `node` is a slice, adds its gradient to its part of `total`, in place, and returns true. */
bool etude_add_slice_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *total);

#endif
