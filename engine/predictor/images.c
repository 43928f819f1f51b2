/* Predictions from images, by the same code that made the batches of evaluation. */
#include "images/image_source.h"
#include "predictor/workspace.h"

static etude_status answer_for(etude_workspace *workspace, etude_picture picture,
                               etude_answer_room room) {
  const etude_image_chain *chain = workspace->predictor->images;
  etude_image_result result;
  ETUDE_TRY(etude_run_chain(&picture, chain->steps, 0, chain->count, &(etude_draws){0}));
  ETUDE_TRY(etude_image_result_of(&picture, &result));
  const etude_layout batch = etude_field_batch(&(etude_field){.sample = result.input_layout}, 1);
  ETUDE_TRY(etude_workspace_set_only_input(workspace, batch, result.input));
  return etude_workspace_answer(workspace, room);
}

static etude_scratch scratch_in(etude_workspace *workspace) {
  return (etude_scratch){&workspace->pixels, &workspace->ctx->error, NULL};
}

etude_status etude_predict_image(etude_predictor *predictor, const void *encoded, size_t bytes,
                                 float *output, size_t output_count) {
  etude_workspace *workspace = NULL;
  etude_encoded_image image;
  ETUDE_NEED(etude_thread_error(), predictor, encoded, output);
  ETUDE_TRY(etude_predictor_require(predictor, __func__, "image"));
  ETUDE_TRY(etude_read_image_header(etude_thread_error(), encoded, bytes, &image));
  ETUDE_TRY(etude_workspace_take(predictor, &workspace));

  etude_scratch scratch = scratch_in(workspace);
  const etude_picture picture =
      etude_picture_of_encoded(&scratch, &image, predictor->images->channels);
  const etude_status status =
      answer_for(workspace, picture, (etude_answer_room){NULL, output, output_count});
  etude_scratch_release(&scratch);
  return etude_workspace_give_back(workspace, status);
}

static etude_status read_bitmap(etude_error *error, const etude_bitmap *bitmap, etude_pixels *out) {
  ETUDE_NEED(error, bitmap->data);
  ETUDE_TRY(etude_check_image_size(error, bitmap->width, bitmap->height));
  const size_t packed = (size_t)bitmap->width * (size_t)bitmap->channels;
  const size_t stride = bitmap->row_bytes ? bitmap->row_bytes : packed;
  if ((bitmap->channels != 1 && bitmap->channels != 3) || stride < packed)
    return etude_fail(
        error, ETUDE_ERR_ARGUMENT,
        "a bitmap needs 1 or 3 channels, and rows that hold them, but has %d and %zu bytes",
        bitmap->channels, stride);
  *out = (etude_pixels){bitmap->width, bitmap->height, bitmap->channels, stride,
                        (uint8_t *)bitmap->data};
  return ETUDE_OK;
}

etude_status etude_predict_pixels(etude_predictor *predictor, const etude_bitmap *pixels,
                                  float *output, size_t output_count) {
  etude_workspace *workspace = NULL;
  etude_pixels image;
  ETUDE_NEED(etude_thread_error(), predictor, pixels, output);
  ETUDE_TRY(etude_predictor_require(predictor, __func__, "image"));
  ETUDE_TRY(read_bitmap(etude_thread_error(), pixels, &image));
  ETUDE_TRY(etude_workspace_take(predictor, &workspace));

  etude_scratch scratch = scratch_in(workspace);
  etude_status status = etude_pixels_convert(&scratch, &image, predictor->images->channels);
  if (!status)
    status = answer_for(workspace, etude_picture_of_pixels(&scratch, &image),
                        (etude_answer_room){NULL, output, output_count});
  etude_scratch_release(&scratch);
  return etude_workspace_give_back(workspace, status);
}
