/* Changes the columns of a CSV file whose lines end in a line feed. */
#ifndef ETUDE_LOGGING_CSV_H
#define ETUDE_LOGGING_CSV_H

#include "base/status.h"

#include <stdint.h>

/** Atomically replaces the first line by `header`, keeps at most `rows` whole rows after it, and
 *  pads or trims each to the header's count of cells. */
etude_status etude_csv_retitle(etude_error *error, const char *path, const char *header,
                               int64_t rows);

#endif
