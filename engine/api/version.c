#include "etude/context.h"

const char *etude_version(void) {
  return ETUDE_VERSION;
}
