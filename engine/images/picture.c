#include "images/picture.h"

#include "images/decode.h"
#include "images/resample.h"

#include <string.h>

typedef struct byte_sink {
  etude_row_sink base;
  const etude_picture_view *view;
  etude_pixels out;
} byte_sink;

typedef struct float_sink {
  etude_row_sink base;
  const etude_picture_view *view;
  int channels;
  float *out;
  float values[3][256]; /* of each level */
} float_sink;

static etude_picture_view whole_view(int width, int height) {
  const etude_box all = {0, 0, width, height};
  return (etude_picture_view){
      .crop = all, .scaled_width = width, .scaled_height = height, .window = all};
}

static bool is_scaled(const etude_picture_view *view) {
  return view->scaled_width != view->crop.width || view->scaled_height != view->crop.height;
}

/* Where the window of a view that is not scaled lies in the image. */
static etude_box window_in_image(const etude_picture_view *view) {
  const etude_box window = view->window;
  return (etude_box){view->crop.x + window.x, view->crop.y + window.y, window.width, window.height};
}

etude_picture etude_picture_of_pixels(etude_scratch *scratch, const etude_pixels *image) {
  return (etude_picture){
      .scratch = scratch,
      .channels = image->depth,
      .image = *image,
      .is_borrowed = true,
      .view = whole_view(image->width, image->height),
      .std = {1, 1, 1},
  };
}

etude_picture etude_picture_of_encoded(etude_scratch *scratch, const etude_encoded_image *encoded,
                                       int channels) {
  const etude_pixels undecoded = {encoded->width, encoded->height, channels, 0, NULL};
  etude_picture picture = etude_picture_of_pixels(scratch, &undecoded);
  picture.encoded = *encoded;
  return picture;
}

static etude_status fetch(const etude_picture *picture, etude_box box, etude_pixels *out) {
  if (!picture->image.data)
    return etude_decode_image(picture->scratch, &picture->encoded, picture->channels, box, out);
  *out = etude_pixels_part(&picture->image, box);
  return ETUDE_OK;
}

/* Does all but the flips, which are the sink's job. */
static etude_status render(const etude_picture *picture, const etude_row_sink *sink) {
  const etude_picture_view *view = &picture->view;
  etude_pixels pixels;
  if (!is_scaled(view)) {
    ETUDE_TRY(fetch(picture, window_in_image(view), &pixels));
    for (int y = 0; y < pixels.height; y++) sink->take(sink, y, etude_pixels_row(&pixels, y));
    return ETUDE_OK;
  }

  etude_taps across;
  etude_taps down;
  ETUDE_TRY(etude_plan_taps(picture->scratch, view->filter, view->crop.width, view->scaled_width,
                            view->window.x, view->window.width, &across));
  ETUDE_TRY(etude_plan_taps(picture->scratch, view->filter, view->crop.height, view->scaled_height,
                            view->window.y, view->window.height, &down));
  const etude_box needed = {view->crop.x + across.low, view->crop.y + down.low,
                            across.high - across.low, down.high - down.low};
  ETUDE_TRY(fetch(picture, needed, &pixels));
  return etude_resample(picture->scratch, &pixels, &across, &down, sink);
}

static int flipped_row(const etude_picture_view *view, int y) {
  return view->upside_down ? view->window.height - 1 - y : y;
}

static void take_bytes(const etude_row_sink *sink, int y, const uint8_t *row) {
  const byte_sink *self = (const byte_sink *)sink;
  uint8_t *restrict out = etude_pixels_row(&self->out, flipped_row(self->view, y));
  const int last = self->out.width - 1;
  if (!self->view->mirrored)
    memcpy(out, row, self->out.stride);
  else if (self->out.depth == 1)
    for (int x = 0; x <= last; x++) out[x] = row[last - x];
  else
    for (int x = 0; x <= last; x++) memcpy(out + 3 * x, row + 3 * (last - x), 3);
}

static void take_floats(const etude_row_sink *sink, int y, const uint8_t *row) {
  const float_sink *self = (const float_sink *)sink;
  const ptrdiff_t width = self->view->window.width;
  const ptrdiff_t channels = self->channels;
  const ptrdiff_t step = self->view->mirrored ? -channels : channels;
  float *restrict out = self->out + flipped_row(self->view, y) * width * channels;
  ptrdiff_t at = self->view->mirrored ? (width - 1) * channels : 0;
  if (channels == 1) {
    for (ptrdiff_t x = 0; x < width; x++, at += step) out[x] = self->values[0][row[at]];
    return;
  }
  for (ptrdiff_t x = 0; x < width; x++, at += step)
    for (int channel = 0; channel < 3; channel++)
      out[3 * x + channel] = self->values[channel][row[at + channel]];
}

void etude_picture_replace(etude_picture *picture, etude_pixels image) {
  picture->image = image;
  picture->is_borrowed = false;
  picture->view = whole_view(image.width, image.height);
}

static bool has_no_notes(const etude_picture *picture) {
  const etude_picture_view *view = &picture->view;
  return !is_scaled(view) && !view->mirrored && !view->upside_down &&
         view->window.width == picture->image.width && view->window.height == picture->image.height;
}

static bool is_settled(const etude_picture *picture) {
  return picture->image.data && has_no_notes(picture);
}

void etude_picture_draft(etude_picture *picture, int64_t width, int64_t height) {
  if (picture->image.data || picture->mask.data || !has_no_notes(picture)) return;
  etude_draft_image(&picture->encoded, width, height);
  picture->image.width = picture->encoded.width;
  picture->image.height = picture->encoded.height;
  picture->view = whole_view(picture->image.width, picture->image.height);
}

etude_status etude_picture_edit(etude_picture *picture) {
  if (is_settled(picture) && !picture->is_borrowed) return ETUDE_OK;
  byte_sink sink = {.base = {take_bytes}, .view = &picture->view};
  ETUDE_TRY(etude_pixels_new(picture->scratch, etude_picture_width(picture),
                             etude_picture_height(picture), picture->channels, &sink.out));
  ETUDE_TRY(render(picture, &sink.base));
  etude_picture_replace(picture, sink.out);
  return ETUDE_OK;
}

void etude_picture_crop(etude_picture *picture, etude_box box) {
  if (picture->mask.data) picture->mask = etude_pixels_part(&picture->mask, box);
  etude_picture_view *view = &picture->view;
  const etude_box old = view->window;
  box.x = old.x + (view->mirrored ? old.width - box.x - box.width : box.x);
  box.y = old.y + (view->upside_down ? old.height - box.y - box.height : box.y);
  view->window = box;
}

etude_status etude_picture_resize(etude_picture *picture, int64_t width, int64_t height,
                                  etude_filter filter) {
  etude_picture_view *view = &picture->view;
  if (width == view->window.width && height == view->window.height) return ETUDE_OK;
  ETUDE_TRY(etude_check_image_size(picture->scratch->error, width, height));
  if (is_scaled(view) || view->mirrored || view->upside_down)
    ETUDE_TRY(etude_picture_edit(picture));
  const etude_box crop = window_in_image(view);
  *view = whole_view((int)width, (int)height);
  view->crop = crop;
  view->filter = filter;
  if (!picture->mask.data) return ETUDE_OK;

  etude_picks rows;
  etude_picks columns;
  ETUDE_TRY(etude_pick_nearest(picture->scratch, crop.height, (int)height, &rows));
  ETUDE_TRY(etude_pick_nearest(picture->scratch, crop.width, (int)width, &columns));
  return etude_pixels_pick(picture->scratch, &picture->mask, rows, columns, NULL);
}

etude_status etude_picture_flip(etude_picture *picture, bool vertically) {
  bool *is_flipped = vertically ? &picture->view.upside_down : &picture->view.mirrored;
  *is_flipped = !*is_flipped;
  if (!picture->mask.data) return ETUDE_OK;

  etude_picks rows;
  etude_picks columns;
  ETUDE_TRY(etude_picks_new(picture->scratch, picture->mask.height, &rows));
  ETUDE_TRY(etude_picks_new(picture->scratch, picture->mask.width, &columns));
  const etude_picks reversed = vertically ? rows : columns;
  for (int i = 0; i < reversed.count; i++) reversed.from[i] = reversed.count - 1 - i;
  return etude_pixels_pick(picture->scratch, &picture->mask, rows, columns, NULL);
}

etude_status etude_picture_pick(etude_picture *picture, etude_picks rows, etude_picks columns,
                                const etude_fill *fill) {
  if (!is_settled(picture)) ETUDE_TRY(etude_picture_edit(picture));
  ETUDE_TRY(etude_pixels_pick(picture->scratch, &picture->image, rows, columns, fill->colour));
  etude_picture_replace(picture, picture->image);
  if (!picture->mask.data) return ETUDE_OK;
  return etude_pixels_pick(picture->scratch, &picture->mask, rows, columns, &fill->mask);
}

etude_status etude_picture_write(etude_picture *picture, float *out) {
  float_sink sink = {{take_floats}, &picture->view, picture->channels, .out = out};
  for (int channel = 0; channel < picture->channels; channel++) {
    const float mean = picture->mean[channel];
    const float std = picture->std[channel];
    for (int level = 0; level < 256; level++)
      sink.values[channel][level] = ((float)level / 255.0F - mean) / std;
  }
  return render(picture, &sink.base);
}

void etude_picture_write_mask(const etude_picture *picture, int64_t *out) {
  const etude_pixels mask = picture->mask;
  for (int y = 0; y < mask.height; y++, out += mask.width) {
    const int32_t *row = etude_mask_row(&mask, y);
    for (int x = 0; x < mask.width; x++) out[x] = row[x];
  }
}
