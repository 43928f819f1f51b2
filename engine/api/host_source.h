/* A data set that the host's callback reads. */
#ifndef ETUDE_API_HOST_SOURCE_H
#define ETUDE_API_HOST_SOURCE_H

#include "data/source.h"
#include "etude/host.h"

/** The caller owns *out. It does not call the data set's `release` until it has been adopted. */
etude_status etude_host_source_open(etude_context *ctx, const etude_dataset *dataset,
                                    etude_source **out);
void etude_host_source_adopt(etude_source *source);

#endif
