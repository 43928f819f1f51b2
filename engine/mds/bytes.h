/* Takes little-endian numbers and runs of bytes off the front of some memory. */
#ifndef ETUDE_MDS_BYTES_H
#define ETUDE_MDS_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "MDS is read as it lies in memory");

typedef struct etude_mds_bytes {
  const uint8_t *data;
  size_t count;
  bool ran_out; /* more was asked for than there was; all since then has been zero or empty */
} etude_mds_bytes;

static inline etude_mds_bytes etude_mds_take(etude_mds_bytes *from, uint64_t count) {
  from->ran_out = from->ran_out || count > from->count;
  if (from->ran_out) return (etude_mds_bytes){from->data, 0, true};
  from->data += count;
  from->count -= count;
  return (etude_mds_bytes){from->data - count, count, false};
}

/** Unsigned, of up to 8 bytes. */
static inline uint64_t etude_mds_take_number(etude_mds_bytes *from, size_t bytes) {
  const etude_mds_bytes taken = etude_mds_take(from, bytes);
  uint64_t number = 0;
  if (!taken.ran_out) memcpy(&number, taken.data, bytes);
  return number;
}

static inline bool etude_mds_is_used_up(const etude_mds_bytes *bytes) {
  return !bytes->ran_out && bytes->count == 0;
}

#endif
