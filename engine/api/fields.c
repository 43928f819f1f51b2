#include "api/fields.h"

#include "api/api.h"

#include <string.h>

static etude_status read_field(etude_error *error, const etude_field_type *given,
                               etude_host_fields *fields) {
  const char *name = given->name;
  if (!name || !*name || strlen(name) >= ETUDE_FIELD_NAME_BYTES)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "fields[%d] needs a name of 1 to %d bytes",
                      fields->count, ETUDE_FIELD_NAME_BYTES - 1);
  for (int earlier = 0; earlier < fields->count; earlier++)
    if (strcmp(fields->names[earlier], name) == 0)
      return etude_fail(error, ETUDE_ERR_ARGUMENT, "two fields are named '%s'", name);

  etude_field *field = &fields->each[fields->count];
  field->name = memcpy(fields->names[fields->count++], name, strlen(name) + 1);
  ETUDE_TRY(
      etude_check_layout(error, name, given->dtype, given->rank, given->shape, &field->sample));
  const int64_t count = etude_numel(&field->sample);
  if (given->rank < ETUDE_MAX_RANK && count > 0 && count <= INT32_MAX) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_ARGUMENT,
                    "the field '%s' is %s, but needs under %d axes and from 1 to 2^31 - 1 elements",
                    name, etude_describe(&field->sample).text, ETUDE_MAX_RANK);
}

etude_status etude_read_fields(etude_error *error, const etude_field_type *given, int count,
                               etude_host_fields *out) {
  if (!given || count < 1 || count > ETUDE_MAX_FIELDS)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "a sample needs from 1 to %d fields, but has %d",
                      ETUDE_MAX_FIELDS, given ? count : 0);
  out->count = 0;
  for (int i = 0; i < count; i++) ETUDE_TRY(read_field(error, &given[i], out));
  return ETUDE_OK;
}
