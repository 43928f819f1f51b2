/* Finds where the table starts below any titles, and whether its first row names the columns. */
#include "text/dialect.h"
#include "text/number.h"

#include <inttypes.h>
#include <string.h>

/* What lies below a cell of the first row. */
typedef struct tally {
  size_t numbers, texts;
  size_t repeats;        /* of that cell */
  size_t second_repeats; /* of the cell under it */
} tally;

static bool holds(const etude_rows *rows, size_t column, const char *text) {
  return column < rows->cells.count && strcmp(rows->cells.items[column].text, text) == 0;
}

static void count_row(const etude_rows *first, const etude_rows *second, const etude_rows *row,
                      tally *tallies) {
  for (size_t i = 0; i < first->extent && i < row->extent; i++) {
    const char *cell = row->cells.items[i].text;
    if (etude_is_missing_number(cell)) continue;
    if (etude_reads_as_number(cell))
      tallies[i].numbers++;
    else
      tallies[i].texts++;
    tallies[i].repeats += holds(first, i, cell);
    tallies[i].second_repeats += holds(second, i, cell);
  }
}

static etude_yes_or_no judge(const etude_rows *first, const tally *tallies) {
  size_t names = 0;
  size_t values = 0;
  bool heads_categories = false;
  for (size_t i = 0; i < first->extent; i++) {
    const char *cell = first->cells.items[i].text;
    if (etude_is_missing_number(cell)) continue;
    if (tallies[i].numbers > tallies[i].texts) {
      names += !etude_reads_as_number(cell);
      values += etude_reads_as_number(cell);
    } else {
      values += tallies[i].repeats > 1;
      heads_categories |= !tallies[i].repeats && tallies[i].second_repeats > 2;
    }
  }
  if (names > values) return ETUDE_YES;
  if (values) return names ? ETUDE_GUESS : ETUDE_NO;
  return heads_categories ? ETUDE_YES : ETUDE_GUESS;
}

/* Three readers, so that the first two rows stay at hand while the others pass. */
static etude_status compare_with_rows_below(const etude_sheet *sheet, etude_yes_or_no *header) {
  enum { FIRST, SECOND, MOVING, READERS };
  etude_rows rows[READERS] = {0};
  tally *tallies = NULL;
  etude_status status = ETUDE_OK;
  for (int i = 0; i < READERS && !status; i++) {
    status = etude_rows_open(sheet, &rows[i]);
    if (!status) status = etude_rows_next(&rows[i]);
    if (!status && i != FIRST) status = etude_rows_next(&rows[i]);
  }
  if (status) goto done;
  tallies = etude_allocate(sheet->allocator, rows[FIRST].extent, sizeof *tallies);
  if (!tallies)
    status = etude_fail(sheet->error, ETUDE_ERR_MEMORY, "%s: out of memory", sheet->path);

  for (int count = 0; !status && count < ETUDE_SAMPLE_ROWS && rows[MOVING].cells.count; count++) {
    count_row(&rows[FIRST], &rows[SECOND], &rows[MOVING], tallies);
    status = etude_rows_next(&rows[MOVING]);
  }
  if (!status) *header = judge(&rows[FIRST], tallies);
done:
  etude_free(sheet->allocator, tallies);
  for (int i = 0; i < READERS; i++) etude_rows_close(&rows[i]);
  return status;
}

/* A spreadsheet pads a title with delimiters, so it is the filled cells that tell. */
static bool could_be_header(const etude_sample *sample, const etude_row_shape *row) {
  const size_t filled = row->filled + row->starts_empty; /* row labels often have no name */
  return row->cells >= sample->columns && 3 * filled > 2 * sample->columns;
}

static bool could_be_data(const etude_sample *sample, const etude_row_shape *row) {
  return row->cells >= sample->columns && (row->extent > 1 || sample->columns == 1);
}

static bool names_known_column(const etude_sample *sample, const etude_row_shape *row) {
  return row->has_known_column && 2 * row->filled >= sample->columns;
}

/* The line of the first row that passes the test, or 0. */
static int64_t find_line(const etude_sample *sample,
                         bool (*test)(const etude_sample *, const etude_row_shape *)) {
  for (size_t i = 0; i < sample->count; i++)
    if (test(sample, &sample->rows[i])) return sample->rows[i].line;
  return 0;
}

etude_status etude_guess_header(etude_sheet *sheet, bool keep_first_line, size_t *columns) {
  etude_records_options *options = &sheet->options;
  if (options->known_column && etude_reads_as_number(options->known_column))
    options->known_column = NULL;
  etude_sample sample;
  ETUDE_TRY(etude_take_sample(sheet, &sample));
  if (!sample.count)
    return etude_fail(sheet->error, ETUDE_ERR_DATA, "%s: the file is empty", sheet->path);
  *columns = sample.columns;
  if (keep_first_line) sample.count = 1;

  const int64_t named = options->header == ETUDE_NO ? 0 : find_line(&sample, names_known_column);
  const int64_t likely = named ? named : find_line(&sample, could_be_header);
  options->first_line = likely ? likely : sample.rows[0].line;
  if (named) options->header = ETUDE_YES;
  if (!options->header) ETUDE_TRY(compare_with_rows_below(sheet, &options->header));
  if (!options->header)
    return etude_fail(sheet->error, ETUDE_ERR_DATA,
                      "%s: line %" PRId64 " is ambiguous: it may name the columns or be the first "
                      "row; set the option header to true or false",
                      sheet->path, options->first_line);

  const int64_t first_data = find_line(&sample, could_be_data);
  if (options->header == ETUDE_NO && first_data) options->first_line = first_data;
  return ETUDE_OK;
}
