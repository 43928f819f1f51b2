/* A predictor is a model that never changes, with its preprocessing. It runs on the CPU, without
 * Lua, and needs no context. Any number of threads may use one at once, and none waits for another.
 * Failures are explained by etude_last_error(NULL).
 *
 * A call borrows a workspace. It allocates only if all are in use, or the first two times that it
 * meets new sizes. */
#ifndef ETUDE_PREDICTOR_H
#define ETUDE_PREDICTOR_H

#include <etude/context.h>

typedef struct etude_predictor etude_predictor;

typedef struct etude_predictor_options {
  size_t size;
  int threads;                      /* for each call; 1 by default, which is the caller's own */
  const etude_allocator *allocator; /* as for a context */
  size_t memory_limit;
} etude_predictor_options;

/** Reads a model folder. */
ETUDE_API etude_status etude_predictor_load(const char *folder,
                                            const etude_predictor_options *options,
                                            etude_predictor **out);

/** Writes a model folder, which must be new or empty. It appears whole or not at all. */
ETUDE_API etude_status etude_predictor_save(const etude_predictor *predictor, const char *folder);

/** Adds a reference, and returns its argument. */
ETUDE_API etude_predictor *etude_predictor_retain(etude_predictor *predictor);

/** Drops a reference. The thread that drops the last frees the memory. */
ETUDE_API void etude_predictor_release(etude_predictor *predictor);

/** Makes workspaces for so many calls at once, and runs one sample through each, so that not even
 *  the first calls allocate. A model of sequences gets only the workspaces. */
ETUDE_API etude_status etude_predictor_prepare(etude_predictor *predictor, int callers);

typedef struct etude_predictor_facts {
  size_t size;
  int64_t version; /* how many batches it was trained on; 0 if it comes from a folder */
  /** The numbers in one sample of the first input and of the output, or 0 if that varies. */
  size_t input_width, output_width;
  size_t class_count;        /* of those that have names */
  const char *preprocessing; /* "image", "table", "text" or NULL */
} etude_predictor_facts;

ETUDE_API etude_status etude_predictor_describe(const etude_predictor *predictor,
                                                etude_predictor_facts *facts);

/** NULL if that label has no name. */
ETUDE_API const char *etude_predictor_class_name(const etude_predictor *predictor, size_t label);

/* Each of these writes the model's output, or its "logits" if it has several, as row-major floats.
 * `output_count` must be their number. */

/** For a model with one input: any whole number of samples, as the model itself takes them. */
ETUDE_API etude_status etude_predict_f32(etude_predictor *predictor, const float *input,
                                         size_t input_count, float *output, size_t output_count);

/** Row-major elements of one field of a batch. */
typedef struct etude_input {
  const char *name;
  const void *data;
  etude_dtype dtype;
  int rank;
  int64_t shape[ETUDE_MAX_RANK];
} etude_input;

/** For any model. `output_name` chooses among several outputs, and may be NULL. */
ETUDE_API etude_status etude_predict(etude_predictor *predictor, const etude_input *inputs,
                                     size_t input_count, const char *output_name, float *output,
                                     size_t output_count);

/* These go through the preprocessing, for one sample. */

/** The contents of a JPEG or PNG file. */
ETUDE_API etude_status etude_predict_image(etude_predictor *predictor, const void *encoded,
                                           size_t bytes, float *output, size_t output_count);

/** Rows of grey or RGB pixels, with 1 or 3 bytes each. */
typedef struct etude_bitmap {
  const uint8_t *data;
  int width, height, channels;
  size_t row_bytes; /* 0 if there are no gaps */
} etude_bitmap;

ETUDE_API etude_status etude_predict_pixels(etude_predictor *predictor, const etude_bitmap *pixels,
                                            float *output, size_t output_count);

/** `pair` is NULL unless the model learnt from pairs of texts. */
ETUDE_API etude_status etude_predict_text(etude_predictor *predictor, const char *text,
                                          const char *pair, float *output, size_t output_count);

/** A value in a row of a table: `text`, as a file would have it, or if that is NULL `number`. NaN
 *  and "" mean that it is missing. */
typedef struct etude_cell {
  const char *column, *text;
  double number;
} etude_cell;

/** Needs a cell for each column that the model reads. A regression comes in the target's units. */
ETUDE_API etude_status etude_predict_row(etude_predictor *predictor, const etude_cell *cells,
                                         size_t cell_count, float *output, size_t output_count);

/* Generating. */

typedef struct etude_generate_options {
  size_t size;
  int max_new_tokens; /* 64 by default */
  double temperature; /* 0 takes the likeliest token */
  int top_k;
  double top_p;
  uint64_t seed;
  bool ignores_end; /* goes on past the end-of-text token */
} etude_generate_options;

/** Gets each new piece of text, in whole UTF-8 characters. Returns whether to go on. */
typedef bool etude_text_function(const char *text, size_t bytes, void *user);

/** Continues a text, with a language model that has a tokenizer. */
ETUDE_API etude_status etude_generate(etude_predictor *predictor, const char *prompt,
                                      const etude_generate_options *options,
                                      etude_text_function *on_text, void *user);

#endif
