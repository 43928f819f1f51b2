#ifndef ETUDE_CPU_ONEDNN_VERSION_H
#define ETUDE_CPU_ONEDNN_VERSION_H

/** The version built against, such as "oneDNN 2.6.3"; NULL in a build without oneDNN. */
const char *etude_onednn_version(void);

#endif
