/* The step that drops random rows and columns. */
#include "images/steps.h"

/* Takes each place with the chance that leaves all choices of that many equally likely. */
static etude_status draw_survivors(etude_scratch *scratch, int size, double dropped,
                                   etude_draws *draws, etude_picks *out) {
  const int count = (int)fmax((1 - dropped) * size, 1);
  ETUDE_TRY(etude_picks_new(scratch, count, out));
  for (int place = 0, taken = 0; taken < count; place++)
    if (etude_draw_below(draws, size - place) < count - taken) out->from[taken++] = place;
  return ETUDE_OK;
}

static etude_status col_out(etude_picture *picture, const double *parameters, etude_draws *draws) {
  enum { P_ROW, P_COL };
  etude_scratch *scratch = picture->scratch;
  etude_picks rows;
  etude_picks columns;
  ETUDE_TRY(
      draw_survivors(scratch, etude_picture_height(picture), parameters[P_ROW], draws, &rows));
  ETUDE_TRY(
      draw_survivors(scratch, etude_picture_width(picture), parameters[P_COL], draws, &columns));
  return etude_picture_pick(picture, rows, columns, &(etude_fill){0});
}

const etude_step_kind etude_step_col_out = {
    .name = "ColOut",
    .parameters = {"p_row", "p_col"},
    .apply = col_out,
};
