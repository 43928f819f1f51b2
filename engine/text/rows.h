/* Splits the lines of a text file into cells, given the delimiter and whether quotes count. */
#ifndef ETUDE_TEXT_ROWS_H
#define ETUDE_TEXT_ROWS_H

#include "text/records.h"

/** A file, and what is known so far of how to read it. */
typedef struct etude_sheet {
  const etude_allocator *allocator;
  etude_error *error;
  const char *path;
  etude_records_options options;
} etude_sheet;

typedef struct etude_rows {
  etude_sheet sheet;
  etude_text_file *file;
  int64_t line;                 /* on which the row starts */
  ETUDE_LIST(etude_span) cells; /* none at the end of the file */
  size_t extent;                /* how many there are up to the last that is not empty */
  size_t filled;                /* how many are not empty */
  bool quoted;                  /* a cell was in quotes */
  bool misquoted;               /* that is why reading failed; it can go on with the next line */
  ETUDE_LIST(char) text;
} etude_rows;

/** Starts at the sheet's first line. Close `rows` whether or not this fails. */
etude_status etude_rows_open(const etude_sheet *sheet, etude_rows *rows);

/** Reads the next row that is not blank. */
etude_status etude_rows_next(etude_rows *rows);

void etude_rows_close(etude_rows *rows);

/** Whether two names differ at most in ASCII case, or by underscores in place of spaces. */
bool etude_same_name(const char *a, const char *b);

#endif
