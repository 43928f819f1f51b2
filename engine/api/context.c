/* Opening and closing a context, and its errors. */
#include "api/api.h"
#include "base/budget.h"

etude_error *etude_thread_error(void) {
  static _Thread_local etude_error error;
  return &error;
}

static bool is_away(const etude_context *ctx) {
  const void *keeper = atomic_load(&ctx->hosting.keeper);
  return keeper && keeper != etude_thread_error();
}

etude_error *etude_error_for(etude_context *ctx) {
  return ctx && !is_away(ctx) ? &ctx->error : etude_thread_error();
}

etude_status etude_admit(etude_context *ctx, const char *function) {
  if (!ctx)
    return etude_fail(etude_thread_error(), ETUDE_ERR_ARGUMENT, "%s: its first argument is NULL",
                      function);
  if (is_away(ctx))
    return etude_fail(etude_thread_error(), ETUDE_ERR_BUSY,
                      "%s: the context is training in the background; pause that, and wait for it",
                      function);
  if (ctx->locator.forget) ctx->locator.forget(ctx->locator.user);
  return ETUDE_OK;
}

const char *etude_last_error(const etude_context *context) {
  return context && !is_away(context) ? context->error.message : etude_thread_error()->message;
}

etude_status etude_set_error(etude_context *context, etude_status status, const char *message) {
  return etude_fail(etude_error_for(context), status, "%s", message ? message : "");
}

etude_status etude_open(const etude_options *options, etude_context **out) {
  etude_error *error = etude_thread_error();
  etude_options own;
  etude_allocator allocator;
  ETUDE_NEED(error, out);
  ETUDE_TRY(ETUDE_READ_SIZED(error, etude_options, options, &own));
  if (own.instruction_limit < 0)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "instruction_limit must not be negative");
  ETUDE_TRY(etude_choose_allocator(error, own.allocator, own.memory_limit, &allocator));

  const etude_settings settings = {.device = own.device, .threads = own.threads};
  const etude_status status = etude_context_open(&allocator, &settings, error, out);
  if (own.memory_limit) etude_budget_let_go(&allocator);
  if (status) return status;

  etude_hosting *hosting = &(*out)->hosting;
  hosting->most_threads = own.threads;
  hosting->restricted = own.restricted;
  hosting->instruction_limit = own.instruction_limit;
  hosting->log = (etude_log_sink){own.log, own.log_user};
  etude_context_limit_memory(*out, own.memory_limit);
  return ETUDE_OK;
}

void etude_close(etude_context *context) {
  if (!context) return;
  etude_hosting *hosting = &context->hosting;
  if (hosting->close_scripts) hosting->close_scripts(hosting->scripts);
  etude_context_close(context);
}

etude_status etude_seed(etude_context *context, uint64_t seed) {
  ETUDE_TRY(etude_admit(context, __func__));
  etude_random_seed(context, seed);
  return ETUDE_OK;
}
