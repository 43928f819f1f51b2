#ifndef ETUDE_CPU_ONEDNN_VERSION_H
#define ETUDE_CPU_ONEDNN_VERSION_H

#include <stdbool.h>

/** The version built against, such as "oneDNN 2.6.3"; NULL in a build without oneDNN. */
const char *etude_onednn_version(void);

/** Whether it can use instructions that multiply bfloat16 on this processor. */
bool etude_onednn_has_bfloat16(void);

#endif
