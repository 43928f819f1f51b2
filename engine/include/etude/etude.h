/* Etude's C API. These rules hold unless a function says otherwise.
 *
 * Ownership  Arguments are borrowed, and strings and structs are copied if they must last. The
 *            caller owns *out, which is written only on success. Each release accepts NULL.
 * Threads    One thread at a time may use a context, with its tensors, optimizers and trainers.
 *            Contexts share nothing. Any number of threads may use a predictor or push to a queue.
 * Failure    A status other than ETUDE_OK is explained by etude_last_error, and leaves the context
 *            usable. Nothing exits, prints, or jumps through the caller's frames.
 * Options    A struct that starts with `size` needs its own sizeof there, so that it can grow. A
 *            field that is 0 has its default, and NULL in place of the struct gives all defaults.
 * Callbacks  They run on the thread that uses the context, may call this API, and must return: no
 *            exception or longjmp may leave one.
 */
#ifndef ETUDE_ETUDE_H
#define ETUDE_ETUDE_H

#include <etude/background.h>
#include <etude/context.h>
#include <etude/host.h>
#include <etude/predictor.h>
#include <etude/tensor.h>
#include <etude/trainer.h>

#endif
