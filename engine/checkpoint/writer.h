/* Writes one file on a thread of its own, so that its name shows the old contents or all of the
 * new, even after a power cut. Every message starts with the path. */
#ifndef ETUDE_CHECKPOINT_WRITER_H
#define ETUDE_CHECKPOINT_WRITER_H

#include "formats/safetensors.h"

typedef struct etude_writer etude_writer;

/** Takes over the image, also on failure. `timeout_seconds` bounds all waiting for this write,
 *  counted from now. The caller owns *out. */
etude_status etude_writer_start(const etude_allocator *allocator, etude_error *error,
                                etude_safetensors_image image, const char *path,
                                double timeout_seconds, etude_writer **out);

/** Whether etude_writer_wait would return at once. */
bool etude_writer_is_settled(etude_writer *writer);

/** Returns the outcome. A write that misses its deadline is given up, and fails. */
etude_status etude_writer_wait(etude_writer *writer, etude_error *error);

/** Waits first. Accepts NULL. */
void etude_writer_close(etude_writer *writer);

#endif
