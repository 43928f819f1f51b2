#include "formats/os_error.h"

#include <errno.h>
#include <locale.h>
#include <string.h>

void etude_explain_os(etude_error *error, const char *action, const char *path) {
  const int number = errno;
  /* Unlike strerror, this is safe on any thread and ignores the host's locale. */
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  const char *reason = plain ? strerror_l(number, plain) : "the system refused";
  etude_explain(error, "%s: cannot %s: %s", path, action, reason);
  if (plain) freelocale(plain);
}
