#include "text/records.h"

#include "text/dialect.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { NAMES_SHOWN = 20 };

typedef struct column_number {
  char text[8];
} column_number;

struct etude_records {
  const etude_allocator *allocator;
  etude_rows header, rows;
  size_t columns;
  column_number *numbers;
};

static etude_status start(etude_records *records, etude_sheet *sheet) {
  const bool keep_first_line = sheet->options.first_line > 0;
  ETUDE_TRY(etude_guess_dialect(sheet));
  ETUDE_TRY(etude_guess_header(sheet, keep_first_line, &records->columns));
  sheet->options.known_column = NULL;
  ETUDE_TRY(etude_rows_open(sheet, &records->rows));
  if (sheet->options.header == ETUDE_YES) {
    const etude_rows *header = &records->header;
    ETUDE_TRY(etude_rows_open(sheet, &records->header));
    ETUDE_TRY(etude_rows_next(&records->header));
    ETUDE_TRY(etude_rows_next(&records->rows));
    if (records->columns < header->extent) records->columns = header->extent;
    if (records->columns > header->cells.count) records->columns = header->cells.count;
  }

  records->numbers = etude_allocate(sheet->allocator, records->columns, sizeof *records->numbers);
  if (!records->numbers)
    return etude_fail(sheet->error, ETUDE_ERR_MEMORY, "%s: out of memory to open it", sheet->path);
  for (size_t i = 0; i < records->columns; i++)
    (void)snprintf(records->numbers[i].text, sizeof records->numbers[i].text, "%u",
                   (uint16_t)i + 1U);
  return ETUDE_OK;
}

etude_status etude_records_open(const etude_allocator *allocator, etude_error *error,
                                const char *path, const etude_records_options *options,
                                etude_records **out) {
  etude_records *records = etude_allocate(allocator, 1, sizeof *records);
  if (!records) return etude_fail(error, ETUDE_ERR_MEMORY, "%s: out of memory to open it", path);
  records->allocator = allocator;
  const etude_status status = start(records, &(etude_sheet){allocator, error, path, *options});
  if (status)
    etude_records_close(records);
  else
    *out = records;
  return status;
}

const etude_records_options *etude_records_dialect(const etude_records *records) {
  return &records->rows.sheet.options;
}

size_t etude_records_columns(const etude_records *records) {
  return records->columns;
}

const char *etude_records_name(const etude_records *records, size_t column) {
  const etude_rows *header = &records->header;
  const bool named = column < header->extent && header->cells.items[column].bytes;
  return named ? header->cells.items[column].text : records->numbers[column].text;
}

static etude_status refuse_name(const etude_records *records, const char *name) {
  const etude_sheet *sheet = &records->rows.sheet;
  etude_error *error = sheet->error;
  if (sheet->options.header == ETUDE_NO)
    return etude_fail(error, ETUDE_ERR_DATA,
                      "%s: there is no column '%s'; the file has no header, so its columns are "
                      "1 to %zu",
                      sheet->path, name, records->columns);
  etude_explain(error, "%s: there is no column '%s'; line %" PRId64 " names", sheet->path, name,
                records->header.line);
  for (size_t i = 0; i < records->columns && i < NAMES_SHOWN; i++)
    etude_explain(error, "%s%s '%s'", error->message, i ? "," : "", etude_records_name(records, i));
  if (records->columns > NAMES_SHOWN) etude_explain(error, "%s and more", error->message);
  return ETUDE_ERR_DATA;
}

static size_t count_matches(const etude_records *records, const char *name, bool exact,
                            size_t *column) {
  size_t count = 0;
  for (size_t i = 0; i < records->columns; i++) {
    const char *own = etude_records_name(records, i);
    if (exact ? strcmp(own, name) != 0 : !etude_same_name(own, name)) continue;
    *column = i;
    count++;
  }
  return count;
}

etude_status etude_records_find(const etude_records *records, const char *name, size_t *column) {
  size_t count = count_matches(records, name, true, column);
  if (!count) count = count_matches(records, name, false, column);
  if (!count) return refuse_name(records, name);
  if (count == 1) return ETUDE_OK;
  return etude_fail(records->rows.sheet.error, ETUDE_ERR_DATA,
                    "%s: %zu columns are named '%s'; give each a name of its own",
                    records->rows.sheet.path, count, name);
}

etude_status etude_records_next(etude_records *records, const etude_span **cells) {
  etude_rows *rows = &records->rows;
  *cells = NULL;
  ETUDE_TRY(etude_rows_next(rows));
  if (!rows->cells.count) return ETUDE_OK;
  const bool too_short = rows->cells.count < records->columns;
  if (too_short || rows->extent > records->columns)
    return etude_fail(rows->sheet.error, ETUDE_ERR_DATA,
                      "%s: line %" PRId64 " has %zu %s, but the table that starts on line %" PRId64
                      " has %zu columns; %s",
                      rows->sheet.path, rows->line, rows->cells.count,
                      rows->cells.count == 1 ? "cell" : "cells", rows->sheet.options.first_line,
                      records->columns,
                      too_short ? "complete the row, or remove it if it is a note"
                                : "a cell that holds the delimiter must be in quotes");
  *cells = rows->cells.items;
  return ETUDE_OK;
}

int64_t etude_records_line_number(const etude_records *records) {
  return records->rows.line;
}

void etude_records_close(etude_records *records) {
  if (!records) return;
  etude_rows_close(&records->header);
  etude_rows_close(&records->rows);
  etude_free(records->allocator, records->numbers);
  etude_free(records->allocator, records);
}
