#include "text/dialect.h"

#include "text/number.h"

#include <inttypes.h>
#include <string.h>

enum { SAMPLE_BYTES = 4 << 20, QUOTE_TRIAL_BYTES = 16 << 20 };

/* In the order in which they win a tie, where one may. */
static const char delimiters[] = {'\t', ';', '|', ','};

static void note_row(const etude_rows *rows, etude_sample *sample) {
  etude_row_shape *shape = &sample->rows[sample->count++];
  *shape = (etude_row_shape){.line = rows->line};
  if (rows->misquoted) return;
  shape->cells = rows->cells.count;
  shape->extent = rows->extent;
  shape->filled = rows->filled;
  shape->starts_empty = !rows->cells.items[0].bytes;

  const char *known = rows->sheet.options.known_column;
  for (size_t i = 0; i < rows->extent; i++) {
    const char *cell = rows->cells.items[i].text;
    if (known && etude_same_name(cell, known)) shape->has_known_column = true;
    if (sample->count > 1 && strchr(cell, ',') && !etude_reads_as_number(cell))
      sample->only_decimal_commas = false;
  }
}

static etude_status read_sample(etude_rows *rows, etude_sample *sample) {
  for (size_t bytes = 0; sample->count < ETUDE_SAMPLE_ROWS; bytes += rows->text.count) {
    if (bytes > SAMPLE_BYTES && sample->count > 2) break;
    const etude_status status = etude_rows_next(rows);
    if (status && !rows->misquoted) return status;
    if (!status && !rows->cells.count) break;
    note_row(rows, sample);
  }
  return ETUDE_OK;
}

static size_t count_rows_of(const etude_sample *sample, size_t cells) {
  size_t count = 0;
  for (size_t i = 0; i < sample->count; i++) count += sample->rows[i].cells == cells;
  return count;
}

static void find_usual_shape(etude_sample *sample) {
  for (size_t i = 0; i < sample->count; i++) {
    const size_t cells = sample->rows[i].cells;
    if (cells < 2 || cells == sample->usual_cells) continue;
    const size_t count = count_rows_of(sample, cells);
    /* Weighted, so that a few lines of "name,value" above a short table do not pass for it. */
    if (count * cells <= sample->usual_rows * sample->usual_cells) continue;
    sample->usual_cells = cells;
    sample->usual_rows = count;
  }
  for (size_t i = 0; i < sample->count; i++) {
    const etude_row_shape *row = &sample->rows[i];
    if (row->cells == sample->usual_cells && row->extent > sample->columns)
      sample->columns = row->extent;
  }
}

etude_status etude_take_sample(const etude_sheet *sheet, etude_sample *sample) {
  *sample = (etude_sample){.usual_cells = 1, .columns = 1, .only_decimal_commas = true};
  etude_rows rows;
  etude_status status = etude_rows_open(sheet, &rows);
  if (!status) status = read_sample(&rows, sample);
  etude_rows_close(&rows);
  find_usual_shape(sample);
  return status;
}

/* The share of the rows that the delimiter cuts alike, or 0 if it seems to be part of the text. */
static double regularity(const etude_sample *sample) {
  if (!sample->usual_rows) return 0;
  size_t first = 0;
  while (sample->rows[first].cells != sample->usual_cells) first++;
  const bool usual_below = sample->usual_rows > 1 && 2 * sample->usual_rows > sample->count - first;
  if (!usual_below && sample->rows[0].cells < 2) return 0;
  return (double)sample->usual_rows / (double)sample->count;
}

static etude_status guess_delimiter(etude_sheet *sheet) {
  double best = 0;
  bool best_is_sure = false;
  char rival = 0;
  sheet->options.delimiter = delimiters[0];
  for (size_t i = 0; i < sizeof delimiters; i++) {
    etude_sheet trial = *sheet;
    trial.options.delimiter = delimiters[i];
    if (delimiters[i] == '\t' && !trial.options.quotes) trial.options.quotes = ETUDE_NO;
    etude_sample sample;
    ETUDE_TRY(etude_take_sample(&trial, &sample));
    double score = regularity(&sample);
    if (trial.options.quotes != sheet->options.quotes && score < 1) {
      trial.options.quotes = ETUDE_YES;
      ETUDE_TRY(etude_take_sample(&trial, &sample));
      if (regularity(&sample) > score) score = regularity(&sample);
    }

    if (score > best) {
      best = score;
      best_is_sure = delimiters[i] == '\t' || (delimiters[i] == ';' && sample.only_decimal_commas);
      sheet->options.delimiter = delimiters[i];
      rival = 0;
    } else if (score > 0 && score == best && !best_is_sure) {
      rival = delimiters[i];
    }
  }
  if (!rival) return ETUDE_OK;
  return etude_fail(sheet->error, ETUDE_ERR_DATA,
                    "%s: the delimiter is ambiguous, as '%c' and '%c' cut the rows equally well; "
                    "set the option delimiter",
                    sheet->path, sheet->options.delimiter, rival);
}

/* Whether each line of a row of several has the tabs to be a row by itself. */
static bool could_be_several_rows(const etude_rows *rows) {
  size_t tabs = 0;
  size_t line_ends = 0;
  for (size_t i = 0; i < rows->text.count; i++) {
    tabs += rows->text.items[i] == '\t';
    line_ends += rows->text.items[i] == '\n';
  }
  return tabs > 0 && tabs == line_ends * (rows->cells.count - 1);
}

/* Spreadsheets quote the cells of a TSV file as in CSV, but most programs write them as they are.
 */
static etude_status try_quotes(etude_rows *rows, etude_yes_or_no *quotes) {
  int64_t doubtful_line = 0;
  size_t quoted = 0;
  for (size_t count = 0, bytes = 0; bytes < QUOTE_TRIAL_BYTES; count++, bytes += rows->text.count) {
    const etude_status status = etude_rows_next(rows);
    if (rows->misquoted) {
      const bool damaged = quoted > 1 && 2 * quoted > count;
      *quotes = damaged ? ETUDE_YES : ETUDE_NO;
      return ETUDE_OK;
    }
    if (status) return status;
    if (!rows->cells.count) break;
    quoted += rows->quoted;
    if (rows->quoted && !doubtful_line && could_be_several_rows(rows)) doubtful_line = rows->line;
  }
  *quotes = ETUDE_YES;
  if (!doubtful_line) return ETUDE_OK;
  return etude_fail(rows->sheet.error, ETUDE_ERR_DATA,
                    "%s: the quote on line %" PRId64 " is ambiguous: it opens a cell of several "
                    "lines, or is plain text; set the option quotes to true or false",
                    rows->sheet.path, doubtful_line);
}

static etude_status guess_quotes(etude_sheet *sheet) {
  if (sheet->options.delimiter != '\t') {
    sheet->options.quotes = ETUDE_YES;
    return ETUDE_OK;
  }
  etude_rows rows;
  etude_status status = etude_rows_open(sheet, &rows);
  if (!status) status = try_quotes(&rows, &sheet->options.quotes);
  etude_rows_close(&rows);
  return status;
}

static bool starts_like(etude_span line, const char *prefix) {
  char start[16] = {0};
  const size_t bytes = strlen(prefix);
  if (line.bytes < bytes) return false;
  memcpy(start, line.text, bytes);
  return etude_same_name(start, prefix);
}

static etude_status heed_first_line(etude_sheet *sheet, etude_span line) {
  if (starts_like(line, "<!doctype") || starts_like(line, "<html") || starts_like(line, "<?xml"))
    return etude_fail(sheet->error, ETUDE_ERR_DATA,
                      "%s: the file is a web page or XML; download the table itself, or save it "
                      "as CSV",
                      sheet->path);
  if (starts_like(line, "\"sep=")) line = (etude_span){line.text + 1, line.bytes - 1};
  const size_t prefix = strlen("sep=");
  if (!starts_like(line, "sep=") || line.bytes == prefix) return ETUDE_OK;
  if (!sheet->options.delimiter) sheet->options.delimiter = line.text[prefix];
  if (!sheet->options.first_line) sheet->options.first_line = 2;
  return ETUDE_OK;
}

etude_status etude_guess_dialect(etude_sheet *sheet) {
  etude_text_file *file = NULL;
  etude_span line = {0};
  ETUDE_TRY(etude_text_file_open(sheet->allocator, sheet->error, sheet->path,
                                 sheet->options.encoding, &file));
  etude_status status = etude_text_file_line(file, &line);
  if (!status && line.text) status = heed_first_line(sheet, line);
  etude_text_file_close(file);

  if (!status && !sheet->options.delimiter) status = guess_delimiter(sheet);
  if (!status && !sheet->options.quotes) status = guess_quotes(sheet);
  return status;
}
