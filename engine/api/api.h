/* What the public functions share. */
#ifndef ETUDE_API_API_H
#define ETUDE_API_API_H

#include "etude/etude.h"
#include "tensor/context.h"

/** For failures that have no context, or none that this thread may write to. Its address stands for
 *  the thread. */
etude_error *etude_thread_error(void);

/** The context's, if this thread may use that. */
etude_error *etude_error_for(etude_context *ctx);

etude_status etude_check_pointers(etude_error *error, const char *function, const char *names,
                                  const void *const *pointers, size_t count);

/** Returns from the calling function if one of its arguments is NULL. */
#define ETUDE_NEED(error, ...)                                                                     \
  ETUDE_TRY(etude_check_pointers(error, __func__, #__VA_ARGS__, (const void *[]){__VA_ARGS__},     \
                                 ETUDE_COUNT_OF(((const void *[]){__VA_ARGS__}))))

/** Fails if the context is NULL, or another thread's. */
etude_status etude_admit(etude_context *ctx, const char *function);

/** Begins a public function that has a context and these other pointers. */
#define ETUDE_ENTER(ctx, ...)                                                                      \
  do {                                                                                             \
    ETUDE_TRY(etude_admit(ctx, __func__));                                                         \
    ETUDE_NEED(&(ctx)->error, __VA_ARGS__);                                                        \
  } while (0)

/** Copies a struct that starts with its size, or NULL, which may be of an older or a newer header.
 *  What it lacks is zero. */
etude_status etude_read_sized(etude_error *error, const char *type, const void *given, void *own,
                              size_t bytes);
#define ETUDE_READ_SIZED(error, type, given, own)                                                  \
  etude_read_sized(error, #type, given, own, sizeof(type))

/** Fills in as much of the caller's struct as its size has room for. */
etude_status etude_write_sized(etude_error *error, const char *type, void *given, const void *own,
                               size_t bytes);
#define ETUDE_WRITE_SIZED(error, type, given, own)                                                 \
  etude_write_sized(error, #type, given, own, sizeof(type))

/** A row-major layout, from numbers that may be anything. `what` starts the message. */
etude_status etude_check_layout(etude_error *error, const char *what, etude_dtype dtype, int rank,
                                const int64_t *shape, etude_layout *out);

/** The allocator of a context or a predictor, to be let go of as a budget is. */
etude_status etude_choose_allocator(etude_error *error, const etude_allocator *given, size_t limit,
                                    etude_allocator *out);

static inline void etude_call_release(etude_release_function *release, void *user) {
  if (release) release(user);
}

#endif
