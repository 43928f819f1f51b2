#include "text/rows.h"

#include <inttypes.h>
#include <string.h>

static const char *const wide_padding[] = {"\u00A0", "\u3000", "\u200B", "\uFEFF"};

static etude_status refuse(const etude_rows *rows, etude_status status, const char *reason) {
  return etude_fail(rows->sheet.error, status, "%s: line %" PRId64 " %s", rows->sheet.path,
                    rows->line, reason);
}

static etude_status refuse_quotes(etude_rows *rows, const char *fault) {
  rows->misquoted = true;
  return etude_fail(rows->sheet.error, ETUDE_ERR_DATA,
                    "%s: line %" PRId64 " has a quoted cell %s; if quotes are plain text in this "
                    "file, set the option quotes to false",
                    rows->sheet.path, rows->line, fault);
}

static void advance(etude_span *span, size_t bytes) {
  span->text += bytes;
  span->bytes -= bytes;
}

/* The bytes of the padding character at the start or the end of a cell, or 0. */
static size_t padding(etude_span cell, bool at_end) {
  if (!cell.bytes) return 0;
  const unsigned char outer = (unsigned char)cell.text[at_end ? cell.bytes - 1 : 0];
  if (outer < 0x80) return outer == ' ' || outer == '\t';
  for (size_t i = 0; i < ETUDE_COUNT_OF(wide_padding); i++) {
    const size_t bytes = strlen(wide_padding[i]);
    if (bytes > cell.bytes) continue;
    if (memcmp(cell.text + (at_end ? cell.bytes - bytes : 0), wide_padding[i], bytes) == 0)
      return bytes;
  }
  return 0;
}

static etude_span trimmed(etude_span cell) {
  for (size_t bytes = 0; (bytes = padding(cell, false));) advance(&cell, bytes);
  for (size_t bytes = 0; (bytes = padding(cell, true));) cell.bytes -= bytes;
  return cell;
}

static void skip_spaces(etude_span *rest) {
  while (rest->bytes && *rest->text == ' ') advance(rest, 1);
}

/* Also makes room for the line's cells, none of which is longer than it is in the file. */
static etude_status read_line(etude_rows *rows, etude_span *line) {
  ETUDE_TRY(etude_text_file_line(rows->file, line));
  if (!ETUDE_RESERVE(rows->sheet.allocator, &rows->text, line->bytes + 1))
    return refuse(rows, ETUDE_ERR_MEMORY, "does not fit in memory");
  return ETUDE_OK;
}

static void copy_until(etude_rows *rows, etude_span *rest, char stop) {
  char *out = rows->text.items + rows->text.count;
  size_t bytes = 0;
  for (; bytes < rest->bytes && rest->text[bytes] != stop; bytes++) out[bytes] = rest->text[bytes];
  rows->text.count += bytes;
  advance(rest, bytes);
}

static etude_status copy_quoted(etude_rows *rows, etude_span *rest) {
  rows->quoted = true;
  advance(rest, 1);
  for (;;) {
    copy_until(rows, rest, '"');
    if (!rest->bytes) {
      rows->text.items[rows->text.count++] = '\n';
      ETUDE_TRY(read_line(rows, rest));
      if (!rest->text || rows->text.count > ETUDE_MAX_LINE_BYTES)
        return refuse_quotes(rows, "that is never closed");
      continue;
    }
    advance(rest, 1);
    if (!rest->bytes || *rest->text != '"') break;
    rows->text.items[rows->text.count++] = '"';
    advance(rest, 1);
  }
  skip_spaces(rest);
  if (rest->bytes && *rest->text != rows->sheet.options.delimiter)
    return refuse_quotes(rows, "with text after its closing quote");
  return ETUDE_OK;
}

/* The cells get their lengths only, since the text may yet move. */
static etude_status split(etude_rows *rows, etude_span rest) {
  for (;; advance(&rest, 1)) {
    if (rows->cells.count == ETUDE_MAX_COLUMNS)
      return etude_fail(rows->sheet.error, ETUDE_ERR_DATA,
                        "%s: line %" PRId64 " has more than the limit of %d columns",
                        rows->sheet.path, rows->line, ETUDE_MAX_COLUMNS);
    if (!ETUDE_RESERVE(rows->sheet.allocator, &rows->cells, 1))
      return refuse(rows, ETUDE_ERR_MEMORY, "does not fit in memory");

    const size_t start = rows->text.count;
    skip_spaces(&rest);
    if (rest.bytes && *rest.text == '"' && rows->sheet.options.quotes != ETUDE_NO)
      ETUDE_TRY(copy_quoted(rows, &rest));
    else
      copy_until(rows, &rest, rows->sheet.options.delimiter);
    rows->cells.items[rows->cells.count++].bytes = rows->text.count - start;
    rows->text.count++;
    if (!rest.bytes) return ETUDE_OK;
  }
}

static void finish_cells(etude_rows *rows) {
  char *start = rows->text.items;
  for (size_t i = 0; i < rows->cells.count; i++) {
    const size_t bytes = rows->cells.items[i].bytes;
    const etude_span cell = trimmed((etude_span){start, bytes});
    start[(size_t)(cell.text - start) + cell.bytes] = 0;
    rows->cells.items[i] = cell;
    start += bytes + 1;
    rows->filled += cell.bytes > 0;
    if (cell.bytes) rows->extent = i + 1;
  }
}

etude_status etude_rows_open(const etude_sheet *sheet, etude_rows *rows) {
  *rows = (etude_rows){.sheet = *sheet};
  ETUDE_TRY(etude_text_file_open(sheet->allocator, sheet->error, sheet->path,
                                 sheet->options.encoding, &rows->file));
  rows->sheet.path = etude_text_file_path(rows->file);
  etude_span line = {.text = ""};
  for (int64_t number = 1; number < sheet->options.first_line && line.text; number++)
    ETUDE_TRY(etude_text_file_line(rows->file, &line));
  return ETUDE_OK;
}

etude_status etude_rows_next(etude_rows *rows) {
  do {
    rows->cells.count = rows->text.count = rows->extent = rows->filled = 0;
    rows->quoted = rows->misquoted = false;
    etude_span line;
    ETUDE_TRY(read_line(rows, &line));
    if (!line.text) return ETUDE_OK;
    rows->line = etude_text_file_line_number(rows->file);
    ETUDE_TRY(split(rows, line));
    finish_cells(rows);
  } while (!rows->filled);
  return ETUDE_OK;
}

void etude_rows_close(etude_rows *rows) {
  if (!rows->file) return;
  etude_text_file_close(rows->file);
  etude_free(rows->sheet.allocator, rows->cells.items);
  etude_free(rows->sheet.allocator, rows->text.items);
  *rows = (etude_rows){0};
}

static int folded(char character) {
  if (character >= 'A' && character <= 'Z') return character - 'A' + 'a';
  return character == '_' ? ' ' : character;
}

bool etude_same_name(const char *a, const char *b) {
  for (; folded(*a) == folded(*b); a++, b++)
    if (!*a) return true;
  return false;
}
