#include "streaming/verify.h"

#include "mds/value.h"
#include "streaming/fetch.h"

#include <inttypes.h>

static etude_status decode_all(const etude_open_shard *shard, etude_error *error,
                               etude_mds_bytes *cells) {
  const etude_mds_schema *schema = shard->view.schema;
  for (int64_t sample = 0; sample < shard->view.samples; sample++) {
    (void)etude_mds_split(schema, etude_mds_sample(&shard->view, sample), cells);
    for (int i = 0; i < schema->count; i++) {
      const etude_mds_column *column = &schema->columns[i];
      if (column->encoding.form == ETUDE_MDS_FORM_PICKLE) continue;
      etude_scratch scratch = {.allocator = shard->index->memory.allocator, .error = error};
      etude_mds_value value;
      const etude_status status = etude_mds_decode(&scratch, &column->encoding, cells[i], &value);
      etude_scratch_release(&scratch);
      if (status)
        return etude_fail(error, status, "its sample %" PRId64 ", column '%s': %s", sample + 1,
                          column->name, error->message);
    }
  }
  return ETUDE_OK;
}

etude_status etude_verify_shard(const etude_mds_index *index, const etude_mds_entry *entry,
                                etude_error *error) {
  etude_open_shard shard;
  ETUDE_TRY(etude_download_shard(index, entry, ETUDE_EVERY_HASH,
                                 &(etude_store_call){.error = error}, &shard));
  const etude_allocator *allocator = index->memory.allocator;
  etude_mds_bytes *cells =
      etude_allocate(allocator, (size_t)shard.view.schema->count, sizeof *cells);
  etude_status status = ETUDE_OK;
  if (!cells) status = etude_fail(error, ETUDE_ERR_MEMORY, "out of memory to read it");
  if (!status) status = decode_all(&shard, error, cells);
  etude_free(allocator, cells);
  etude_close_shard(&shard);
  return etude_store_blame(index->store, error, etude_mds_stored_file(entry)->name, status);
}
