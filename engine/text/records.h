/* Streams the rows of a CSV or TSV file as people save it: see docs/tables.md for what is guessed.
 * Title rows, blank rows and rows of bare delimiters are skipped. Every message starts with the
 * path, and one about a guess names the option that settles it. */
#ifndef ETUDE_TEXT_RECORDS_H
#define ETUDE_TEXT_RECORDS_H

#include "text/text_file.h"

enum { ETUDE_MAX_COLUMNS = 1 << 16 };

typedef enum etude_yes_or_no { ETUDE_GUESS, ETUDE_YES, ETUDE_NO } etude_yes_or_no;

/** All zero guesses everything. */
typedef struct etude_records_options {
  etude_encoding encoding;
  char delimiter;
  etude_yes_or_no quotes; /* ETUDE_NO: a double quote is plain text */
  etude_yes_or_no header;
  int64_t first_line;       /* of the header or else the first row, from 1 */
  const char *known_column; /* a hint: the first row that holds this name is the header */
} etude_records_options;

typedef struct etude_records etude_records;

/** Copies `path`, and borrows `error` until the file is closed. The caller owns *out. */
etude_status etude_records_open(const etude_allocator *allocator, etude_error *error,
                                const char *path, const etude_records_options *options,
                                etude_records **out);

/** The options with every guess made. */
const etude_records_options *etude_records_dialect(const etude_records *records);

size_t etude_records_columns(const etude_records *records);

/** The header's cell for a column from 0. With no header or an empty cell, "1", "2" and so on. */
const char *etude_records_name(const etude_records *records, size_t column);

/** Finds a column from 0 by its name, or fails with the names that there are. */
etude_status etude_records_find(const etude_records *records, const char *name, size_t *column);

/** Gives a cell for each column, unquoted and without the spaces and tabs around it, until the next
 *  call. A zero byte follows each. At the end *cells is NULL. */
etude_status etude_records_next(etude_records *records, const etude_span **cells);

/** The line, from 1, on which the last row started. */
int64_t etude_records_line_number(const etude_records *records);

/** Accepts NULL. */
void etude_records_close(etude_records *records);

#endif
