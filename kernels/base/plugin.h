/* Finds and loads a plug-in. */
#ifndef ETUDE_BASE_PLUGIN_H
#define ETUDE_BASE_PLUGIN_H

#include "base/status.h"

typedef struct etude_plugin {
  const char *title, *file;
  const char *symbol;   /* of a struct that starts with an int, its version */
  const char *variable; /* of the environment, which may name the file */
  const char *needs;    /* what must be installed for it to be built */
  int version;
} etude_plugin;

/** It is never unloaded, since the libraries under it keep threads of their own. */
etude_status etude_plugin_load(const etude_plugin *plugin, etude_error *error, const void **out);

#endif
