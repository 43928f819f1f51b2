/* Unpacks a compiled-in module straight into Lua's parser. */
#include "host/embedded.h"

enum { BYTES = 256, LONGEST_PHRASE = 256 };

typedef struct reader {
  const uint16_t *next, *end;
  char phrase[LONGEST_PHRASE];
} reader;

static const char *read_phrase(lua_State *L, void *data, size_t *length) {
  (void)L;
  reader *source = data;
  *length = 0;
  if (source->next == source->end) return NULL;

  uint16_t waiting[LONGEST_PHRASE]; /* each is worth a byte at least */
  size_t count = 0;
  waiting[count++] = *source->next++;
  while (count > 0) {
    uint16_t symbol = waiting[--count];
    for (; symbol >= BYTES; symbol = etude_embedded_pairs[symbol - BYTES][0])
      waiting[count++] = etude_embedded_pairs[symbol - BYTES][1];
    source->phrase[(*length)++] = (char)symbol;
  }
  return source->phrase;
}

int etude_embedded_load(lua_State *L, const etude_embedded_module *module, const char *chunk_name) {
  const uint16_t *first = etude_embedded_symbols + module->first;
  reader source = {.next = first, .end = first + module->count};
  return lua_load(L, read_phrase, &source, chunk_name, "t");
}
