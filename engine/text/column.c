#include "text/column.h"

#include "text/number.h"

#include <string.h>

bool etude_column_append(const etude_allocator *allocator, etude_column *column, etude_span cell) {
  if (!ETUDE_RESERVE(allocator, &column->text, cell.bytes + 1)) return false;
  memcpy(column->text.items + column->text.count, cell.text, cell.bytes);
  column->text.count += cell.bytes;
  column->text.items[column->text.count++] = 0;
  column->rows++;
  return true;
}

static etude_cell_kind kind_of(const char *cell) {
  double with_point = 0;
  double with_comma = 0;
  const bool point = etude_read_number(cell, '.', &with_point);
  const bool comma = etude_read_number(cell, ',', &with_comma);
  if (point && comma) return with_point == with_comma ? ETUDE_CELL_PLAIN : ETUDE_CELL_AMBIGUOUS;
  if (point || comma) return point ? ETUDE_CELL_POINT : ETUDE_CELL_COMMA;
  return etude_is_missing_number(cell) ? ETUDE_CELL_MISSING : ETUDE_CELL_TEXT;
}

void etude_column_survey(const etude_column *column, etude_cell_census census[ETUDE_CELL_KINDS]) {
  memset(census, 0, ETUDE_CELL_KINDS * sizeof *census);
  const char *cell = column->text.items;
  for (size_t row = 0; row < column->rows; row++, cell += strlen(cell) + 1) {
    etude_cell_census *own = &census[kind_of(cell)];
    if (!own->count) *own = (etude_cell_census){.first_row = row, .first = cell};
    own->count++;
  }
}

bool etude_column_convert(const etude_allocator *allocator, etude_column *column,
                          double (*meaning)(void *user, const char *cell), void *user) {
  if (!column->values) column->values = etude_allocate(allocator, column->rows, sizeof(double));
  if (!column->values) return false;
  const char *cell = column->text.items;
  for (size_t row = 0; row < column->rows; row++, cell += strlen(cell) + 1)
    column->values[row] = meaning(user, cell);
  etude_free(allocator, column->text.items);
  *column = (etude_column){.rows = column->rows, .values = column->values};
  return true;
}

void etude_column_clear(const etude_allocator *allocator, etude_column *column) {
  etude_free(allocator, column->text.items);
  etude_free(allocator, column->values);
  *column = (etude_column){0};
}
