/* Takes the place of nccl.c in a build that has no nccl.h. */
#include "cuda/host/device.h"

#ifndef ETUDE_HAS_NCCL
etude_status etude_cuda_open_communicator(etude_backend *backend, const etude_meeting *meeting,
                                          etude_communicator **out) {
  (void)meeting;
  (void)out;
  return etude_fail(((etude_cuda_device *)backend)->error, ETUDE_ERR_DEVICE,
                    "several gpus need NCCL, but nccl.h was not found when the CUDA plug-in was "
                    "built; name its folder in CMAKE_PREFIX_PATH, and build again");
}
#endif
