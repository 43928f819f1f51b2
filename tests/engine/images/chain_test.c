#include "images/steps.h"

#include "support/cmocka.h"
#include "support/rationed_allocator.h"

#include <stdlib.h>

static etude_status preprocess(const etude_allocator *allocator, const etude_pixels *pixels,
                               const etude_image_step *steps, int count, float *out) {
  etude_error error;
  etude_scratch scratch = {.allocator = allocator, .error = &error};
  etude_picture picture = etude_picture_of_pixels(&scratch, pixels);
  etude_status status = etude_run_chain(&picture, steps, 0, count, &(etude_draws){0});
  if (!status) status = etude_picture_write(&picture, out);
  etude_scratch_release(&scratch);
  return status;
}

static void a_hosts_pixels_are_preprocessed_or_run_out_of_memory_cleanly(void **state) {
  (void)state;
  uint8_t levels[] = {0, 100, 77, 0, 100, 77}; /* each row ends in a gap */
  const etude_pixels pixels = {.width = 2, .height = 2, .depth = 1, .stride = 3, .data = levels};
  const etude_image_step steps[] = {
      {&etude_step_resize, {1, 4, ETUDE_FILTER_BILINEAR}},
      {&etude_step_center_crop, {1, 6}},
      {&etude_step_normalize, {0, 0, 0, 0.5, 0.5, 0.5}},
  };
  const int expected[] = {0, 0, 25, 75, 100, 0};
  float out[6] = {0};
  etude_status status = ETUDE_ERR_MEMORY;
  int allowed = 0;
  for (; status == ETUDE_ERR_MEMORY; allowed++) {
    ration own = {.left = allowed};
    const etude_allocator allocator = rationed_allocator(&own);
    status = preprocess(&allocator, &pixels, steps, ETUDE_COUNT_OF(steps), out);
    assert_int_equal(own.live, 0);
  }
  assert_int_equal(status, ETUDE_OK);
  assert_true(allowed > 1);
  for (int i = 0; i < 6; i++) assert_true(out[i] == (float)expected[i] / 255 / 0.5F);
}

/* Each image has a block of just its size, so that a sanitizer sees any read past its edge. */
static void one_colour_stays_itself_at_any_size(void **state) {
  (void)state;
  enum { LARGEST = 70 };
  static float out[LARGEST * LARGEST * 3];
  etude_draws draws = {.key = 1};
  for (int trial = 0; trial < 300; trial++) {
    int sides[4];
    for (int i = 0; i < 4; i++) sides[i] = 1 + etude_draw_below(&draws, LARGEST);
    const int depth = trial % 2 ? 3 : 1;
    const size_t stride = (size_t)sides[0] * (size_t)depth;
    const size_t bytes = stride * (size_t)sides[1];
    const etude_pixels pixels = {sides[0], sides[1], depth, stride, malloc(bytes)};
    assert_non_null(pixels.data);
    for (size_t i = 0; i < bytes; i++) pixels.data[i] = (uint8_t)(255 - 100 * (i % (size_t)depth));

    const etude_image_step resize = {&etude_step_resize, {sides[2], sides[3], trial % 3}};
    assert_int_equal(preprocess(&etude_system_allocator, &pixels, &resize, 1, out), ETUDE_OK);
    free(pixels.data);
    for (int i = 0; i < sides[2] * sides[3] * depth; i++)
      assert_true(out[i] == (float)(255 - 100 * (i % depth)) / 255);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_hosts_pixels_are_preprocessed_or_run_out_of_memory_cleanly),
      cmocka_unit_test(one_colour_stays_itself_at_any_size),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
