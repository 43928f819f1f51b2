/* The guesses about a sheet, which are made from its first rows. */
#ifndef ETUDE_TEXT_DIALECT_H
#define ETUDE_TEXT_DIALECT_H

#include "text/rows.h"

enum { ETUDE_SAMPLE_ROWS = 500 };

typedef struct etude_row_shape {
  int64_t line;
  size_t cells, extent, filled; /* all 0 if its quotes are amiss */
  bool starts_empty, has_known_column;
} etude_row_shape;

typedef struct etude_sample {
  size_t count;
  etude_row_shape rows[ETUDE_SAMPLE_ROWS];
  size_t usual_cells; /* the commonest count above 1, else 1 */
  size_t usual_rows;  /* how many have that count */
  size_t columns;     /* the greatest extent among them */
  bool only_decimal_commas;
} etude_sample;

etude_status etude_take_sample(const etude_sheet *sheet, etude_sample *sample);

/** Fills in the delimiter and the quotes, and moves the first line past Excel's `sep=`. */
etude_status etude_guess_dialect(etude_sheet *sheet);

/** Then fills in the header and the first line, and tells how many columns hold something. */
etude_status etude_guess_header(etude_sheet *sheet, bool keep_first_line, size_t *columns);

#endif
