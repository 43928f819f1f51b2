/* The inside of a predictor: the files of a model folder, in memory, and what is read from them. */
#ifndef ETUDE_PREDICTOR_PREDICTOR_H
#define ETUDE_PREDICTOR_PREDICTOR_H

#include "api/api.h"
#include "formats/safetensors.h"
#include "images/chain.h"
#include "program/values.h"
#include "tokenizer/tokenizer.h"

#define ETUDE_MANIFEST_FILE "etude.json"
#define ETUDE_PROGRAM_FILE "program.json"
#define ETUDE_WEIGHTS_FILE "model.safetensors"

typedef struct etude_workspace etude_workspace;

typedef struct etude_contents {
  char *data;
  size_t bytes;
} etude_contents;

/** All of it is from one allocator. */
typedef struct etude_model_files {
  etude_contents manifest, program, weights;
  etude_tokenizer *tokenizer; /* or NULL */
} etude_model_files;

typedef struct etude_weight {
  etude_layout layout;
  char *elements; /* within the file, or else the copy */
  char *copy;
} etude_weight;

typedef struct etude_image_chain {
  int channels, count;
  etude_image_step steps[ETUDE_MAX_STEPS];
} etude_image_chain;

struct etude_predictor {
  etude_allocator allocator;
  atomic_int references;
  int threads;
  int64_t version;
  etude_model_files files;

  json_t *manifest;
  const json_t *preprocessing; /* within that, or NULL */
  const char *kind;            /* of the preprocessing, or NULL */
  etude_program *program;
  etude_weight *weights;     /* one for each of the program's constants */
  etude_image_chain *images; /* or NULL */

  _Atomic(etude_workspace *) workspaces; /* a list that only grows */
};

/** Takes the files, even on failure. A message names them as if they were in `folder`. */
etude_status etude_predictor_open(const etude_allocator *allocator, etude_error *error,
                                  const char *folder, etude_model_files files,
                                  etude_predictor **out);

void etude_model_files_free(const etude_allocator *allocator, etude_model_files *files);

/* The parts of opening one. */

etude_status etude_predictor_find_weights(etude_predictor *self, etude_error *error,
                                          const char *path);
etude_status etude_predictor_read_image_steps(etude_predictor *self, etude_error *error);

/** Fails, as the public function `function`, unless it has preprocessing of this kind. */
etude_status etude_predictor_require(const etude_predictor *self, const char *function,
                                     const char *kind);

/** The output of that name, or the usual one. NULL if there is none. */
const etude_output *etude_predictor_output(const etude_predictor *self, const char *name);

/** The elements in one sample of a value, or 0 if that varies. */
size_t etude_sample_width(const etude_program_value *value);

#endif
