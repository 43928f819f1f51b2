#include "stores/xml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Servers write all but marks and control characters as they are, so ASCII is enough. */
static char read_character(const char **at) {
  static const struct {
    const char *entity;
    char meaning;
  } named[] = {{"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&apos;", '\''}};
  const char *start = *at;
  for (size_t i = 0; *start == '&' && i < sizeof named / sizeof *named; i++) {
    if (strncmp(start, named[i].entity, strlen(named[i].entity)) != 0) continue;
    *at += strlen(named[i].entity);
    return named[i].meaning;
  }
  if (strncmp(start, "&#", 2) == 0) {
    char *end = NULL;
    const long code = start[2] == 'x' ? strtol(start + 3, &end, 16) : strtol(start + 2, &end, 10);
    if (*end == ';' && code > 0 && code < 128) {
      *at = end + 1;
      return (char)code;
    }
  }
  return *(*at)++;
}

const char *etude_xml_text(const char *xml, const char *element, char *out, size_t room) {
  char tag[64];
  (void)snprintf(tag, sizeof tag, "<%s>", element);
  const char *at = strstr(xml, tag);
  if (!at) return NULL;
  at += strlen(tag);
  size_t used = 0;
  while (*at && *at != '<' && used + 1 < room) out[used++] = read_character(&at);
  out[used] = '\0';
  return *at == '<' ? at : NULL;
}
