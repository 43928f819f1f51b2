/* Bytes that are borrowed, and bytes that grow. */
#ifndef ETUDE_FORMATS_BYTE_LIST_H
#define ETUDE_FORMATS_BYTE_LIST_H

#include "base/allocator.h"

#include <string.h>

/** Borrowed. No zero byte need follow it. */
typedef struct etude_span {
  const char *text;
  size_t bytes;
} etude_span;

static inline etude_span etude_span_between(etude_span whole, size_t from, size_t to) {
  return (etude_span){whole.text + from, to - from};
}

typedef ETUDE_LIST(char) etude_byte_list;

/** On false the list is unchanged. */
static inline bool etude_append_bytes(const etude_allocator *allocator, etude_byte_list *list,
                                      etude_span more) {
  if (!more.bytes) return true;
  if (!ETUDE_RESERVE(allocator, list, more.bytes)) return false;
  memcpy(list->items + list->count, more.text, more.bytes);
  list->count += more.bytes;
  return true;
}

/** Removes so many from the front. */
static inline void etude_drop_bytes(etude_byte_list *list, size_t bytes) {
  list->count -= bytes;
  if (bytes) memmove(list->items, list->items + bytes, list->count);
}

static inline etude_span etude_bytes_span(const etude_byte_list *list) {
  return (etude_span){list->count ? list->items : "", list->count};
}

#endif
