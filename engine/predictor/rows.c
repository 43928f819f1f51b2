/* Predictions from a row of a table, which is encoded as docs/tables.md says. */
#include "predictor/workspace.h"
#include "text/number.h"
#include "text/spelling.h"
#include "tokenizer/unicode.h"

#include <math.h>
#include <string.h>

enum { UNSEEN = -1 };

typedef struct encoding {
  etude_context *ctx;
  const json_t *table; /* the preprocessing */
  etude_normalizer composer;
  ETUDE_LIST(char) text, key, other_key;
  ETUDE_LIST(float) features;
} encoding;

static const char *text_at(const json_t *list, size_t index) {
  const char *text = json_string_value(json_array_get(list, index));
  return text ? text : "";
}

/* Leaves it in self->text: without spaces round it, with its accents composed, or "" if missing. */
static etude_status clean(encoding *self, const char *given) {
  etude_span cell = {given + strspn(given, " "), 0};
  cell.bytes = strlen(cell.text);
  while (cell.bytes && cell.text[cell.bytes - 1] == ' ') cell.bytes--;
  etude_context *ctx = self->ctx;
  if (cell.bytes && etude_unicode_require(&ctx->error) == ETUDE_OK) {
    ETUDE_TRY(etude_normalize(&ctx->allocator, &ctx->error, &self->composer, cell));
    cell = (etude_span){self->composer.text.items, self->composer.text.count};
  }
  if (!ETUDE_RESERVE(&ctx->allocator, &self->text, cell.bytes + 1))
    return etude_out_of_memory(ctx, "a row");
  memcpy(self->text.items, cell.text, cell.bytes);
  self->text.items[cell.bytes] = '\0';

  const json_t *markers = json_object_get(self->table, "missing");
  for (size_t i = 0; i < json_array_size(markers); i++)
    if (strcmp(text_at(markers, i), self->text.items) == 0) self->text.items[0] = '\0';
  return ETUDE_OK;
}

static int64_t find_number(const json_t *values, double number) {
  double value = 0;
  for (size_t i = 0; i < json_array_size(values); i++)
    if (etude_read_number(text_at(values, i), '.', &value) && value == number) return (int64_t)i;
  return UNSEEN;
}

/* As it is spelt, or else the only one that is spelt nearly so. */
static etude_status find_text(encoding *self, const json_t *values, int64_t *place) {
  const etude_allocator *allocator = &self->ctx->allocator;
  char *text = self->text.items;
  text[etude_whole_number_bytes(text)] = '\0';
  if (!ETUDE_RESERVE(allocator, &self->key, strlen(text) + 1))
    return etude_out_of_memory(self->ctx, "a row");
  etude_spelling_key(text, self->key.items);

  int near_ones = 0;
  for (size_t i = 0; i < json_array_size(values); i++) {
    const char *value = text_at(values, i);
    if (strcmp(value, text) == 0) {
      *place = (int64_t)i;
      return ETUDE_OK;
    }
    if (!ETUDE_RESERVE(allocator, &self->other_key, strlen(value) + 1))
      return etude_out_of_memory(self->ctx, "a row");
    etude_spelling_key(value, self->other_key.items);
    if (strcmp(self->key.items, self->other_key.items) == 0)
      *place = near_ones++ ? UNSEEN : (int64_t)i;
  }
  return ETUDE_OK;
}

static etude_status read_number(const encoding *self, const etude_cell *cell, double *number) {
  const char *text = self->text.items;
  const char *decimal = json_string_value(json_object_get(self->table, "decimal"));
  const bool prefers_comma = decimal && *decimal == ',';
  if (!cell->text)
    *number = cell->number;
  else if (etude_is_missing_number(text))
    *number = NAN;
  else if (!etude_read_number(text, prefers_comma ? ',' : '.', number) &&
           !etude_read_number(text, prefers_comma ? '.' : ',', number))
    *number = INFINITY;
  if (!isinf(*number)) return ETUDE_OK;
  return etude_fail(&self->ctx->error, ETUDE_ERR_DATA,
                    "the column '%s' needs a finite number, but has '%s'", cell->column,
                    cell->text ? cell->text : "an infinity");
}

static etude_status encode(encoding *self, const json_t *column, const etude_cell *cell) {
  const json_t *values = json_object_get(column, "values");
  const size_t width = values ? json_array_size(values) : 1;
  if (!ETUDE_RESERVE(&self->ctx->allocator, &self->features, width + 1))
    return etude_out_of_memory(self->ctx, "a row");
  float *features = self->features.items + self->features.count;
  // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): room for one at least was reserved
  memset(features, 0, (width + 1) * sizeof *features);
  self->features.count += width + json_is_true(json_object_get(column, "indicator"));
  ETUDE_TRY(clean(self, cell->text ? cell->text : ""));

  bool is_missing = cell->text ? !self->text.items[0] : isnan(cell->number);
  if (values && !is_missing) {
    int64_t place = cell->text ? UNSEEN : find_number(values, cell->number);
    if (cell->text) ETUDE_TRY(find_text(self, values, &place));
    if (place != UNSEEN) features[place] = 1;
  } else if (!is_missing) {
    double number = 0;
    ETUDE_TRY(read_number(self, cell, &number));
    is_missing = isnan(number);
    const double distance = number - json_number_value(json_object_get(column, "mean"));
    if (!is_missing)
      *features = (float)(distance / json_number_value(json_object_get(column, "scale")));
  }
  features[width] = is_missing;
  return ETUDE_OK;
}

static etude_status encode_row(encoding *self, const etude_cell *cells, size_t count) {
  const json_t *columns = json_object_get(self->table, "columns");
  for (size_t i = 0; i < json_array_size(columns); i++) {
    const json_t *column = json_array_get(columns, i);
    const char *name = json_string_value(json_object_get(column, "name"));
    const etude_cell *cell = cells;
    while (cell < cells + count && !(name && cell->column && strcmp(cell->column, name) == 0))
      cell++;
    if (cell == cells + count)
      return etude_fail(&self->ctx->error, ETUDE_ERR_ARGUMENT,
                        "the row has no cell for '%s'; give \"\" if its value is missing",
                        name ? name : "");
    ETUDE_TRY(encode(self, column, cell));
  }
  return ETUDE_OK;
}

static void restore_units(const json_t *target, etude_answer_room room) {
  if (json_object_get(target, "values")) return;
  const float scale = (float)json_number_value(json_object_get(target, "scale"));
  const float mean = (float)json_number_value(json_object_get(target, "mean"));
  for (size_t i = 0; i < room.count; i++) room.values[i] = room.values[i] * scale + mean;
}

static etude_status answer(etude_workspace *workspace, encoding *self, const etude_cell *cells,
                           size_t count, etude_answer_room room) {
  ETUDE_TRY(encode_row(self, cells, count));
  const int64_t shape[] = {1, (int64_t)self->features.count};
  ETUDE_TRY(etude_workspace_set_only_input(workspace, etude_row_major(ETUDE_FLOAT32, 2, shape),
                                           self->features.items));
  ETUDE_TRY(etude_workspace_answer(workspace, room));
  restore_units(json_object_get(self->table, "target"), room);
  return ETUDE_OK;
}

etude_status etude_predict_row(etude_predictor *predictor, const etude_cell *cells,
                               size_t cell_count, float *output, size_t output_count) {
  etude_workspace *workspace = NULL;
  ETUDE_NEED(etude_thread_error(), predictor, cells, output);
  ETUDE_TRY(etude_predictor_require(predictor, __func__, "table"));
  ETUDE_TRY(etude_workspace_take(predictor, &workspace));

  const etude_allocator *allocator = &workspace->ctx->allocator;
  encoding self = {workspace->ctx, predictor->preprocessing, .composer.steps = ETUDE_COMPOSE};
  const etude_status status =
      answer(workspace, &self, cells, cell_count, (etude_answer_room){NULL, output, output_count});
  etude_normalizer_free(allocator, &self.composer);
  void *const lists[] = {self.text.items, self.key.items, self.other_key.items,
                         self.features.items};
  for (size_t i = 0; i < ETUDE_COUNT_OF(lists); i++) etude_free(allocator, lists[i]);
  return etude_workspace_give_back(workspace, status);
}
