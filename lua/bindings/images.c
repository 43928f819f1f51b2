/* Chains of transforms, on sets of images, on files and on tensors. */
#include "bindings/images.h"

#include "images/decode.h"
#include "images/image_file.h"
#include "images/image_source.h"
#include "tensor/transfer.h"

int etude_lua_check_steps(lua_State *L, int index, etude_image_step steps[ETUDE_MAX_STEPS]) {
  luaL_checktype(L, index, LUA_TTABLE);
  if (lua_rawlen(L, index) > ETUDE_MAX_STEPS)
    etude_lua_raise(L, "a transform is past the limit of %d steps", ETUDE_MAX_STEPS);
  const int count = (int)lua_rawlen(L, index);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, index, i + 1);
    lua_getfield(L, -1, "kind");
    const etude_step_kind *kind = etude_find_step_kind(luaL_checkstring(L, -1));
    if (!kind) etude_lua_raise(L, "there is no native step '%s'", lua_tostring(L, -1));
    lua_pop(L, 1);
    steps[i] = (etude_image_step){.kind = kind};
    for (int p = 0; p < ETUDE_MAX_PARAMETERS && kind->parameters[p]; p++) {
      const bool is_flag = lua_getfield(L, -1, kind->parameters[p]) == LUA_TBOOLEAN;
      steps[i].parameters[p] = is_flag ? lua_toboolean(L, -1) : lua_tonumber(L, -1);
      lua_pop(L, 1);
    }
    lua_pop(L, 1);
  }
  return count;
}

/* From a cursor, or from a key where no epoch is known. */
static etude_draws check_draws(lua_State *L, int index, int64_t sample) {
  const etude_cursor *cursor = luaL_testudata(L, index, ETUDE_CURSOR_TYPE);
  if (cursor) return etude_draws_in_epoch(&cursor->epoch, sample);
  const uint64_t key = (uint64_t)luaL_checkinteger(L, index);
  return (etude_draws){.key = key, .steady_key = ~key};
}

static int push_result(lua_State *L, const etude_image_result *result) {
  etude_lua_finish(L, etude_from_host(etude_lua_begin(L), result->input_layout, result->input));
  if (!result->mask) return 1;
  etude_lua_finish(L, etude_from_host(etude_lua_begin(L), result->mask_layout, result->mask));
  return 2;
}

static int open_images(lua_State *L) {
  enum { SET = 1, ENTRIES, LABELS, STEPS, CACHE_BYTES };
  etude_image_step steps[ETUDE_MAX_STEPS];
  luaL_checktype(L, ENTRIES, LUA_TTABLE);
  etude_image_source_options options = {
      .set = etude_lua_check_image_set(L, SET),
      .sample_count = (int64_t)lua_rawlen(L, ENTRIES),
      .has_labels = lua_istable(L, LABELS),
      .steps = steps,
      .step_count = etude_lua_check_steps(L, STEPS, steps),
      .cache_bytes = (size_t)etude_lua_check_count(L, CACHE_BYTES),
  };
  if (options.sample_count == 0) etude_lua_wrong_type(L, ENTRIES, "at least one image");

  etude_image_sample *samples =
      lua_newuserdatauv(L, (size_t)options.sample_count * sizeof *samples, 0);
  for (int64_t i = 0; i < options.sample_count; i++) {
    lua_rawgeti(L, ENTRIES, i + 1);
    samples[i].entry = etude_lua_check_entry(L, -1, (int64_t)options.set->entries.count);
    if (options.has_labels) lua_rawgeti(L, LABELS, i + 1);
    samples[i].label = options.has_labels ? lua_tointeger(L, -1) : 0;
    lua_pop(L, options.has_labels ? 2 : 1);
  }
  options.samples = samples;
  etude_source **source = etude_lua_push_source(L);
  etude_lua_check(L, etude_image_source_open(&etude_lua_context(L)->error, &options, source));
  return 1;
}

static int image_sample(lua_State *L) {
  enum { SOURCE = 1, NUMBER, DRAWS };
  const etude_source *source = etude_lua_check_source(L, SOURCE);
  const int64_t sample = etude_lua_check_entry(L, NUMBER, source->samples);
  const etude_draws draws = check_draws(L, DRAWS, sample);
  etude_scratch *scratch = etude_lua_push_scratch(L);
  etude_image_result result;
  etude_lua_check(L, etude_image_source_get(source, sample, &draws, scratch, &result));
  return push_result(L, &result);
}

static int read_mask(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  etude_scratch *scratch = etude_lua_push_scratch(L);
  etude_encoded_image encoded;
  etude_pixels mask = {0};
  etude_lua_check(L, etude_load_image_file(scratch, path, &encoded));
  const etude_status status = etude_decode_mask(scratch, &encoded, &mask);
  etude_lua_check(L, etude_blame_file(scratch->error, path, status));
  const etude_layout layout = etude_row_major(ETUDE_INT32, 2, (int64_t[]){mask.height, mask.width});
  return etude_lua_finish(L, etude_from_host(etude_lua_begin(L), layout, mask.data));
}

/* The elements of a tensor whose last two axes are rows and columns, and room for its pixels. */
static void *fetch_tensor(lua_State *L, etude_scratch *scratch, etude_tensor *tensor, int depth,
                          etude_pixels *pixels) {
  const int64_t *size = tensor->layout.shape + tensor->layout.rank - 2;
  etude_lua_check(L, etude_check_image_size(scratch->error, size[1], size[0]));
  etude_lua_check(L, etude_pixels_new(scratch, (int)size[1], (int)size[0], depth, pixels));
  void *elements = etude_scratch_take(scratch, etude_tensor_bytes(tensor));
  if (!elements) etude_lua_check(L, ETUDE_ERR_MEMORY);
  etude_lua_download(L, tensor, elements);
  return elements;
}

static etude_picture check_picture(lua_State *L, etude_scratch *scratch, int image_at,
                                   int mask_at) {
  etude_tensor *image = etude_lua_check_tensor(L, image_at);
  const etude_layout layout = image->layout;
  if (layout.dtype != ETUDE_FLOAT32 || layout.rank != 3 ||
      (layout.shape[0] != 1 && layout.shape[0] != 3))
    etude_lua_raise(L, "a native transform takes float32[1 or 3, height, width], but got %s",
                    etude_describe(&layout).text);
  etude_pixels pixels = {0};
  const float *values = fetch_tensor(L, scratch, image, (int)layout.shape[0], &pixels);
  const int64_t plane = layout.shape[1] * layout.shape[2];
  for (int channel = 0; channel < pixels.depth; channel++)
    for (int64_t i = 0; i < plane; i++)
      pixels.data[i * pixels.depth + channel] =
          (uint8_t)lrintf(fminf(fmaxf(values[channel * plane + i], 0), 1) * 255);
  etude_picture picture = etude_picture_of_pixels(scratch, &pixels);

  etude_tensor *mask = etude_lua_optional_tensor(L, mask_at);
  if (!mask) return picture;
  const etude_layout wanted = etude_row_major(ETUDE_INT64, 2, layout.shape + 1);
  if (mask->layout.dtype != ETUDE_INT64 || !etude_same_shape(&mask->layout, &wanted))
    etude_lua_raise(L, "the mask of this image must be %s, but is %s", etude_describe(&wanted).text,
                    etude_describe(&mask->layout).text);
  const int64_t *labels = fetch_tensor(L, scratch, mask, ETUDE_MASK_DEPTH, &picture.mask);
  for (int64_t i = 0; i < plane; i++) etude_mask_row(&picture.mask, 0)[i] = (int32_t)labels[i];
  return picture;
}

static int transform_image(lua_State *L) {
  enum { IMAGE = 1, MASK, STEPS, DRAWS, NUMBER, STAGE };
  etude_image_step steps[ETUDE_MAX_STEPS];
  const int count = etude_lua_check_steps(L, STEPS, steps);
  etude_draws draws = check_draws(L, DRAWS, etude_lua_check_integer(L, NUMBER) - 1);
  draws.key = etude_hash(~draws.key, (uint64_t)etude_lua_check_count(L, STAGE));
  etude_picture picture = check_picture(L, etude_lua_push_scratch(L), IMAGE, MASK);
  etude_image_result result;
  etude_lua_check(L, etude_run_chain(&picture, steps, 0, count, &draws));
  etude_lua_check(L, etude_image_result_of(&picture, &result));
  return push_result(L, &result);
}

void etude_lua_open_images(lua_State *L) {
  static const luaL_Reg natives[] = {
      {"open_images", open_images},
      {"image_sample", image_sample},
      {"read_mask", read_mask},
      {"transform_image", transform_image},
      {0},
  };
  etude_lua_register(L, ETUDE_NATIVE, natives);
  etude_lua_open_image_sets(L);
}
