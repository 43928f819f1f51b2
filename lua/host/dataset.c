/* A data set that the host reads. */
#include "api/host_source.h"
#include "bindings/data.h"
#include "host/guest.h"

typedef struct named_dataset {
  const char *name;
  etude_dataset dataset;
} named_dataset;

static int install(lua_State *L) {
  const named_dataset *given = lua_touserdata(L, 1);
  etude_guest_push_errand(L, "dataset");
  etude_source **slot = etude_lua_push_source(L);
  etude_lua_check(L, etude_host_source_open(etude_lua_context(L), &given->dataset, slot));
  lua_call(L, 1, 1);
  etude_guest_give(L, given->name);
  etude_host_source_adopt(*slot);
  return 0;
}

static etude_status try_to_install(etude_context *context, const char *name, named_dataset *given) {
  ETUDE_ENTER(context, name);
  return etude_guest_call(context, install, given, ETUDE_ERR_ARGUMENT);
}

etude_status etude_register_dataset(etude_context *context, const char *name,
                                    const etude_dataset *dataset) {
  named_dataset given = {.name = name};
  etude_status status =
      ETUDE_READ_SIZED(etude_error_for(context), etude_dataset, dataset, &given.dataset);
  if (!status) status = try_to_install(context, name, &given);
  if (status) etude_call_release(given.dataset.release, given.dataset.user);
  return status;
}
