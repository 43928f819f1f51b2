/* What the readers of the two versions of an index share. They explain in the index's memory. */
#ifndef ETUDE_MDS_INDEX_PARTS_H
#define ETUDE_MDS_INDEX_PARTS_H

#include "mds/index.h"

etude_status etude_mds_read_json_index(etude_mds_index *index, const char *text, size_t bytes);
etude_status etude_mds_read_old_index(etude_mds_index *index, const uint8_t *data, size_t bytes,
                                      etude_codec codec);

#define etude_mds_refuse(index, ...) etude_fail((index)->memory.error, ETUDE_ERR_DATA, __VA_ARGS__)

/** Copies text into the index, and adds a zero byte. */
etude_status etude_mds_keep_text(etude_mds_index *index, const void *text, size_t bytes,
                                 const char **out);

/** Adds a schema that has room for so many columns, and has none yet. */
etude_status etude_mds_add_schema(etude_mds_index *index, size_t columns);

/** Adds a column to the last schema. */
etude_status etude_mds_add_column(etude_mds_index *index, const void *name, size_t name_bytes,
                                  const char *encoding);

/** Checks the entry's names and sizes. */
etude_status etude_mds_add_entry(etude_mds_index *index, const etude_mds_entry *entry);

#endif
