/* A host's description of its samples. */
#ifndef ETUDE_API_FIELDS_H
#define ETUDE_API_FIELDS_H

#include "data/source.h"
#include "etude/host.h"

enum { ETUDE_FIELD_NAME_BYTES = 64 };

/** The fields point into the names, so it must not be moved. */
typedef struct etude_host_fields {
  int count;
  etude_field each[ETUDE_MAX_FIELDS];
  char names[ETUDE_MAX_FIELDS][ETUDE_FIELD_NAME_BYTES];
} etude_host_fields;

etude_status etude_read_fields(etude_error *error, const etude_field_type *given, int count,
                               etude_host_fields *out);

#endif
