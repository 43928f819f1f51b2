#include "predicting.h"

#include <etude/predictor.h>
#include <lauxlib.h>

enum { MOST_OUTPUTS = 64, SIDE = 6 };

static bool ignore_text(const char *text, size_t bytes, void *user) {
  (void)text;
  (void)bytes;
  (void)user;
  return true;
}

static bool use(etude_predictor *predictor) {
  etude_predictor_facts facts = {.size = sizeof facts};
  if (etude_predictor_describe(predictor, &facts) || facts.output_width > MOST_OUTPUTS)
    return false;
  (void)etude_predictor_class_name(predictor, 1);
  (void)etude_predictor_prepare(predictor, 1);

  const uint8_t levels[SIDE * SIDE * 3] = {200};
  const etude_bitmap bitmap = {.data = levels, .width = SIDE, .height = SIDE, .channels = 3};
  const etude_cell cells[] = {{"size", "2.5", 0}, {"city", "Oslo", 0}};
  const etude_generate_options generation = {.size = sizeof generation, .max_new_tokens = 2};
  float scores[MOST_OUTPUTS];
  const etude_status statuses[] = {
      etude_predict_pixels(predictor, &bitmap, scores, facts.output_width),
      etude_predict_row(predictor, cells, 2, scores, facts.output_width),
      etude_predict_text(predictor, "ab", NULL, scores, facts.output_width),
      etude_generate(predictor, "ab", &generation, ignore_text, NULL),
  };
  for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
    if (statuses[i] == ETUDE_OK) return true;
  return false;
}

int fuzz_predict(lua_State *L) {
  const char *folder = luaL_checkstring(L, 1);
  const etude_predictor_options options = {.size = sizeof options,
                                           .memory_limit = FUZZ_MEMORY_BYTES};
  etude_predictor *predictor = NULL;
  const bool worked = !etude_predictor_load(folder, &options, &predictor) && use(predictor);
  etude_predictor_release(predictor);
  lua_pushboolean(L, worked);
  return 1;
}
