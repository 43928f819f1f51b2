#include "cuda/host/nccl_library.h"

#include <dlfcn.h>
#include <string.h>

static const char FILE_NAME[] = "libnccl.so.2";

static etude_status find(etude_error *error, void *library, const char *name, void *function) {
  const void *address = dlsym(library, name);
  if (!address)
    return etude_fail(error, ETUDE_ERR_DEVICE, "%s has no %s; this build is for NCCL %d.%d",
                      FILE_NAME, name, NCCL_MAJOR, NCCL_MINOR);
  memcpy(function, (const void *)&address, sizeof address);
  return ETUDE_OK;
}

etude_status etude_nccl_load(etude_error *error, etude_nccl_library *out) {
  void *library = dlopen(FILE_NAME, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library)
    return etude_fail(error, ETUDE_ERR_DEVICE,
                      "several gpus need NCCL, but %s did not load (%s); install it, or name its "
                      "folder in LD_LIBRARY_PATH",
                      FILE_NAME, dlerror());
  etude_status status = ETUDE_OK;
#define FIND(name)                                                                                 \
  if (!status) status = find(error, library, "nccl" #name, (void *)&out->name);
  ETUDE_NCCL_FUNCTIONS(FIND)
#undef FIND
  (void)dlclose(library);
  return status;
}
