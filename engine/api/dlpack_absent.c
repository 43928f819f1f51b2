/* In place of dlpack.c, in a build without that header. */
#include "api/api.h"

static etude_status refuse(etude_context *context) {
  return etude_set_error(
      context, ETUDE_ERR_ARGUMENT,
      "this Etude was built without DLPack (ETUDE_WITH_DLPACK), so it has left the "
      "tensor alone; use etude_tensor_borrow");
}

etude_status etude_tensor_from_dlpack(etude_context *context, struct DLManagedTensor *managed,
                                      etude_tensor **out) {
  (void)managed, (void)out;
  return refuse(context);
}

etude_status etude_tensor_to_dlpack(etude_context *context, etude_tensor *x,
                                    struct DLManagedTensor **out) {
  (void)x, (void)out;
  return refuse(context);
}
