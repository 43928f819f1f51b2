/* What a host gives to its recipes. Each thing appears as `etude.host.NAME`, in place of whatever
 * had that name. A `release` is called once, when Lua has collected the thing or the context has
 * closed, and also if the call fails. */
#ifndef ETUDE_HOST_H
#define ETUDE_HOST_H

#include <etude/events.h>
#include <etude/tensor.h>

typedef struct etude_state etude_state;
typedef struct etude_queue etude_queue;

/* Values. */

typedef enum etude_value_kind {
  ETUDE_VALUE_NIL,
  ETUDE_VALUE_BOOLEAN,
  ETUDE_VALUE_INTEGER,
  ETUDE_VALUE_NUMBER,
  ETUDE_VALUE_STRING,
  ETUDE_VALUE_TENSOR,
} etude_value_kind;

/** It owns nothing. In an integer that comes from Lua, `number` is set too. */
typedef struct etude_value {
  etude_value_kind kind;
  bool boolean;
  int64_t integer;
  double number;
  const char *string;
  etude_tensor *tensor;
} etude_value;

ETUDE_API etude_value etude_boolean_value(bool boolean);
ETUDE_API etude_value etude_integer_value(int64_t integer);
ETUDE_API etude_value etude_number_value(double number);
ETUDE_API etude_value etude_string_value(const char *string);
ETUDE_API etude_value etude_tensor_value(etude_tensor *tensor);

ETUDE_API etude_status etude_set(etude_context *context, const char *name, etude_value value);

/** Lends row-major elements as a tensor, until the context closes: see etude_tensor_borrow. */
ETUDE_API etude_status etude_lend(etude_context *context, const char *name, void *data,
                                  etude_dtype dtype, int rank, const int64_t *shape);

/** Likewise, until the buffer's `release` is called. */
ETUDE_API etude_status etude_lend_buffer(etude_context *context, const char *name,
                                         const etude_buffer *buffer);

/* Functions, operators and algorithms. */

enum { ETUDE_MAX_ARGUMENTS = 8 };

typedef struct etude_function {
  size_t size;
  /** *result starts as nil. A tensor in it passes one reference to Etude, and a string is copied.
   *  A failure becomes a Lua error. */
  etude_status (*call)(etude_context *context, const etude_value *arguments, int count,
                       etude_value *result, void *user);
  etude_release_function *release;
  void *user;
} etude_function;

ETUDE_API etude_status etude_register_function(etude_context *context, const char *name,
                                               const etude_function *function);

/** A function of tensors with a gradient of its own. Both parts run with gradients off, and pass to
 *  Etude the references that they write, whatever they return. They may record operators, or read
 *  the values and make new tensors; one that reads cannot be part of a predictor. */
typedef struct etude_operator {
  size_t size;
  int inputs; /* from 1 to ETUDE_MAX_ARGUMENTS */
  etude_status (*forward)(etude_context *context, etude_tensor *const *inputs,
                          etude_tensor **output, void *user);
  /** Writes a gradient for each input, or leaves NULL for none. */
  etude_status (*backward)(etude_context *context, etude_tensor *const *inputs,
                           etude_tensor *output, etude_tensor *output_gradient,
                           etude_tensor **gradients, void *user);
  etude_release_function *release;
  void *user;
} etude_operator;

ETUDE_API etude_status etude_register_operator(etude_context *context, const char *name,
                                               const etude_operator *definition);

/** A failure ends the fit, and comes back from the call that ran it. */
typedef etude_status etude_handler(etude_state *state, etude_event event, void *user);

typedef struct etude_algorithm_option {
  const char *name;
  etude_value fallback; /* a boolean, an integer, a number or a string, which sets its type too */
} etude_algorithm_option;

/** A class of algorithm, which a recipe calls with its options. To its handler the state has a
 *  field `self`: the options are in "self.options", and what else it sets there is saved with the
 *  run. */
typedef struct etude_algorithm {
  size_t size;
  etude_handler *apply;
  const etude_event *events;
  size_t event_count;
  const etude_algorithm_option *options;
  size_t option_count;
  const char *phase; /* its place among the others, as for one in Lua */
  etude_release_function *release;
  void *user;
} etude_algorithm;

ETUDE_API etude_status etude_register_algorithm(etude_context *context, const char *name,
                                                const etude_algorithm *definition);

/* Data. */

/** A part of each sample, such as "input" or "target". With rank 0 it is one number. */
typedef struct etude_field_type {
  const char *name;
  etude_dtype dtype;
  int rank;
  int64_t shape[ETUDE_MAX_RANK];
} etude_field_type;

/** A data set for `etude.data.Loader`. */
typedef struct etude_dataset {
  size_t size;
  int64_t samples;
  const etude_field_type *fields;
  int field_count; /* at most 16 */
  /** Writes field f of the sample, from 0, to fields[f]. It must not use the context, so it
   *  explains a failure with etude_set_error(NULL, ...). */
  etude_status (*read)(int64_t sample, void *const *fields, void *user);
  bool is_thread_safe; /* lets a loader's threads call `read`, several at once */
  etude_release_function *release;
  void *user;
} etude_dataset;

ETUDE_API etude_status etude_register_dataset(etude_context *context, const char *name,
                                              const etude_dataset *dataset);

/** What a push to a full queue does. */
typedef enum etude_overflow {
  ETUDE_DROP_OLDEST, /* pushes that race may drop several, their own included; each is counted */
  ETUDE_DROP_NEWEST, /* which fails with ETUDE_ERR_FULL */
} etude_overflow;

typedef struct etude_queue_options {
  size_t size;
  const etude_field_type *fields; /* float32, or int64 for whole numbers */
  int field_count;
  size_t capacity; /* in samples; 1024 by default */
  etude_overflow overflow;
} etude_queue_options;

/** A queue of samples, for which a recipe calls `etude.host.NAME:loader(options)`. It takes all of
 *  its memory now. */
ETUDE_API etude_status etude_queue_new(etude_context *context, const char *name,
                                       const etude_queue_options *options, etude_queue **out);

/** Copies one sample: the values of all its fields, in their order. It takes no lock, never waits
 *  and never allocates. A wrong count is refused, and so is a value that is not finite, or not
 * whole in a field of integers. Any thread. */
ETUDE_API etude_status etude_queue_push(etude_queue *queue, const float *values, size_t count);

typedef struct etude_queue_counts {
  size_t size;
  int64_t pushed;  /* sound samples, dropped or not */
  int64_t dropped; /* for want of room */
  int64_t refused;
} etude_queue_counts;

/** Any thread. */
ETUDE_API etude_status etude_queue_count(const etude_queue *queue, etude_queue_counts *counts);

/** Any thread. */
ETUDE_API void etude_queue_release(etude_queue *queue);

#endif
