/* One column of a table in memory: the text of its cells, until it is known what they mean. */
#ifndef ETUDE_TEXT_COLUMN_H
#define ETUDE_TEXT_COLUMN_H

#include "text/text_file.h"

/** All zero is the empty column. */
typedef struct etude_column {
  size_t rows;
  ETUDE_LIST(char) text; /* the cells, each followed by a zero byte */
  double *values;        /* what takes their place, with NaN for a missing one */
} etude_column;

typedef enum etude_cell_kind {
  ETUDE_CELL_MISSING,
  ETUDE_CELL_TEXT,
  ETUDE_CELL_PLAIN,     /* the same number with either decimal mark: 12 */
  ETUDE_CELL_POINT,     /* a number only if that is a point: 1.5 or 1,234,567 */
  ETUDE_CELL_COMMA,     /* or only if it is a comma */
  ETUDE_CELL_AMBIGUOUS, /* two different numbers: 1,234 */
  ETUDE_CELL_KINDS,
} etude_cell_kind;

typedef struct etude_cell_census {
  size_t count;
  size_t first_row;
  const char *first; /* borrowed from the column */
} etude_cell_census;

/** False if it does not fit in memory. */
bool etude_column_append(const etude_allocator *allocator, etude_column *column, etude_span cell);

void etude_column_survey(const etude_column *column, etude_cell_census census[ETUDE_CELL_KINDS]);

/** Replaces each cell by what `meaning` gives for it. False if that does not fit in memory. */
bool etude_column_convert(const etude_allocator *allocator, etude_column *column,
                          double (*meaning)(void *user, const char *cell), void *user);

void etude_column_clear(const etude_allocator *allocator, etude_column *column);

#endif
