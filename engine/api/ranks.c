/* Joining a run of several processes. */
#include "api/api.h"

etude_status etude_join(etude_context *context, const void *communicator) {
  etude_world *world = NULL;
  ETUDE_TRY(etude_admit(context, __func__));
  if (context->ranks.world || context->hosting.has_background)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                      "a context can join once, and not while it has a background");
  ETUDE_TRY(etude_mpi_open(&context->error, communicator, &world));
  return etude_ranks_join(context, world);
}
