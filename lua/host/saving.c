/* A trainer's checkpoints and snapshots. Files are read and written here, and not by Lua, which may
 * be restricted. */
#include "bindings/safetensors.h"
#include "bindings/tokenizer.h"
#include "formats/output_file.h"
#include "host/guest.h"
#include "predictor/predictor.h"

#include <string.h>

static const char IN_MEMORY[] = "the checkpoint in memory";

typedef struct checkpoint {
  etude_trainer *trainer;
  const char *path; /* or NULL */
  const void *data;
  size_t bytes;
} checkpoint;

typedef struct model {
  etude_trainer *trainer;
  etude_model_files files;
} model;

static etude_status call_at_rest(lua_CFunction body, checkpoint *subject) {
  const etude_trainer *trainer = subject->trainer;
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): ETUDE_ENTER has refused NULL
  if (trainer->loop->stepping || trainer->loop->state.event != ETUDE_NO_EVENT)
    return etude_fail(&trainer->ctx->error, ETUDE_ERR_ARGUMENT,
                      "a trainer can be saved or loaded only between its steps");
  etude_guest_make_room(trainer->ctx);
  return etude_guest_call(trainer->ctx, body, subject, ETUDE_ERR_DATA);
}

static int save(lua_State *L) {
  checkpoint *wanted = lua_touserdata(L, 1);
  etude_context *ctx = etude_lua_context(L);
  lua_rawgeti(L, LUA_REGISTRYINDEX, wanted->trainer->anchor);
  if (lua_getiuservalue(L, 2, ETUDE_TRAINER_SAVED) != LUA_TNIL)
    etude_lua_drop_snapshot(ctx, etude_lua_check_snapshot(L, -1));

  etude_guest_push_trainer_errand(L, wanted->trainer, "checkpoint");
  lua_call(L, 1, 1);
  etude_safetensors_image *image = etude_lua_check_snapshot(L, -1);
  lua_setiuservalue(L, 2, ETUDE_TRAINER_SAVED);
  etude_safetensors_seal(image);
  wanted->data = image->contents;
  wanted->bytes = image->bytes;
  if (!wanted->path) return 0;

  const etude_status status =
      etude_output_file_write_whole(&ctx->error, wanted->path, image->contents, image->bytes);
  etude_lua_drop_snapshot(ctx, image);
  etude_lua_check(L, status);
  return 0;
}

etude_status etude_trainer_save(etude_trainer *trainer, const char *path) {
  ETUDE_ENTER(etude_context_of(trainer), path);
  return call_at_rest(save, &(checkpoint){trainer, path, NULL, 0});
}

etude_status etude_trainer_save_to_memory(etude_trainer *trainer, const void **data,
                                          size_t *bytes) {
  checkpoint saved = {.trainer = trainer};
  ETUDE_ENTER(etude_context_of(trainer), data, bytes);
  ETUDE_TRY(call_at_rest(save, &saved));
  *data = saved.data;
  *bytes = saved.bytes;
  return ETUDE_OK;
}

static int load(lua_State *L) {
  const checkpoint *given = lua_touserdata(L, 1);
  etude_context *ctx = etude_lua_context(L);
  const char *name = given->path ? given->path : IN_MEMORY;
  etude_safetensors **slot = etude_lua_push_safetensors(L);
  lua_toclose(L, -1); /* it borrows the host's bytes */
  etude_lua_check(L, etude_safetensors_open_memory(&ctx->allocator, &ctx->error, name, given->data,
                                                   given->bytes, slot));

  etude_guest_push_trainer_errand(L, given->trainer, "load");
  lua_pushstring(L, name);
  lua_pushvalue(L, 2);
  lua_call(L, 3, 0);
  return 0;
}

etude_status etude_trainer_load(etude_trainer *trainer, const char *path) {
  ETUDE_ENTER(etude_context_of(trainer), path);
  return call_at_rest(load, &(checkpoint){trainer, path, NULL, 0});
}

etude_status etude_trainer_load_from_memory(etude_trainer *trainer, const void *data,
                                            size_t bytes) {
  ETUDE_ENTER(etude_context_of(trainer), data);
  return call_at_rest(load, &(checkpoint){trainer, NULL, data, bytes});
}

static void copy_text(lua_State *L, int index, etude_contents *out) {
  etude_context *ctx = etude_lua_context(L);
  const char *text = luaL_checklstring(L, index, &out->bytes);
  out->data = etude_allocate(&ctx->allocator, out->bytes, 1);
  if (out->data)
    memcpy(out->data, text, out->bytes);
  else
    etude_lua_check(L, etude_out_of_memory(ctx, "a snapshot"));
}

/* What it has acquired is its caller's, whether it raises or not. */
static int gather_files(lua_State *L) {
  enum { MANIFEST = 2, PROGRAM, WEIGHTS, TOKENIZER };
  model *wanted = lua_touserdata(L, 1);
  etude_guest_push_trainer_errand(L, wanted->trainer, "model_files");
  lua_call(L, 1, 4);
  copy_text(L, MANIFEST, &wanted->files.manifest);
  copy_text(L, PROGRAM, &wanted->files.program);
  if (!lua_isnil(L, TOKENIZER))
    wanted->files.tokenizer = etude_tokenizer_retain(etude_lua_check_tokenizer(L, TOKENIZER));

  etude_safetensors_image *image = etude_lua_check_snapshot(L, WEIGHTS);
  etude_safetensors_seal(image);
  wanted->files.weights = (etude_contents){image->contents, image->bytes};
  image->contents = NULL;
  return 0;
}

etude_status etude_trainer_snapshot(etude_trainer *trainer, etude_predictor **out) {
  etude_context *context = etude_context_of(trainer);
  model wanted = {.trainer = trainer};
  ETUDE_ENTER(context, out);
  if (trainer->loop->in_batch)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                      "a snapshot cannot be taken inside a batch; take it at batch_end");
  etude_guest_make_room(context);
  const etude_status status = etude_guest_call(context, gather_files, &wanted, ETUDE_ERR_SCRIPT);
  etude_guest_make_room(context);
  if (status) {
    etude_model_files_free(&context->allocator, &wanted.files);
    return status;
  }
  ETUDE_TRY(
      etude_predictor_open(&context->allocator, &context->error, "snapshot", wanted.files, out));
  (*out)->version = trainer->loop->state.timestamp.batch;
  return ETUDE_OK;
}
