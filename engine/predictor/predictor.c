/* Making a predictor, asking about it, and letting it go. */
#include "predictor/predictor.h"

#include "predictor/workspace.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { FORMAT_VERSION = 1, MOST_JSON_VALUES = 1 << 23, DIGEST_BYTES = 17 };

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

void etude_model_files_free(const etude_allocator *allocator, etude_model_files *files) {
  etude_free(allocator, files->manifest.data);
  etude_free(allocator, files->program.data);
  etude_free(allocator, files->weights.data);
  etude_tokenizer_release(files->tokenizer);
  *files = (etude_model_files){0};
}

static etude_status parse(etude_error *error, etude_contents text, json_t **out) {
  const size_t mark = sizeof BYTE_ORDER_MARK - 1;
  const size_t skipped = text.bytes >= mark && !memcmp(text.data, BYTE_ORDER_MARK, mark) ? mark : 0;
  return etude_json_parse(error, text.data + skipped, text.bytes - skipped, MOST_JSON_VALUES, out);
}

static etude_status check_tokenizer(const etude_predictor *self, etude_error *error) {
  const char *wanted = json_string_value(json_object_get(self->manifest, "tokenizer"));
  char digest[DIGEST_BYTES] = "";
  if (self->files.tokenizer)
    (void)snprintf(digest, sizeof digest, "%016" PRIx64,
                   etude_tokenizer_describe(self->files.tokenizer)->digest);
  if (!wanted || strcmp(wanted, digest) == 0) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DATA, "names a tokenizer that is not the one beside it");
}

static etude_status read_manifest(etude_predictor *self, etude_error *error) {
  ETUDE_TRY(parse(error, self->files.manifest, &self->manifest));
  const char *format = json_string_value(json_object_get(self->manifest, "format"));
  const json_int_t version = json_integer_value(json_object_get(self->manifest, "version"));
  if (!format || strcmp(format, "etude-model") != 0 || version < 1)
    return etude_fail(error, ETUDE_ERR_DATA, "does not describe a model of Etude's");

  self->preprocessing = json_object_get(self->manifest, "preprocessing");
  self->kind = json_string_value(json_object_get(self->preprocessing, "kind"));
  if (version > FORMAT_VERSION ||
      json_integer_value(json_object_get(self->preprocessing, "version")) > FORMAT_VERSION)
    return etude_fail(error, ETUDE_ERR_DATA, "is of a format that needs a newer Etude");
  if (self->kind && strcmp(self->kind, "image") == 0)
    ETUDE_TRY(etude_predictor_read_image_steps(self, error));
  return check_tokenizer(self, error);
}

static etude_status read_program(etude_predictor *self, etude_error *error) {
  json_t *root = NULL;
  ETUDE_TRY(parse(error, self->files.program, &root));
  const etude_status status = etude_program_open(&self->allocator, error, root, &self->program);
  json_decref(root);
  return status;
}

static etude_status read_files(etude_predictor *self, etude_error *error, const char *folder) {
  etude_status status = read_manifest(self, error);
  if (status)
    return etude_fail(error, status, "%s/" ETUDE_MANIFEST_FILE " %s", folder, error->message);
  status = read_program(self, error);
  if (status)
    return etude_fail(error, status, "%s/" ETUDE_PROGRAM_FILE " %s", folder, error->message);

  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/" ETUDE_WEIGHTS_FILE, folder);
  return etude_predictor_find_weights(self, error, path);
}

etude_status etude_predictor_open(const etude_allocator *allocator, etude_error *error,
                                  const char *folder, etude_model_files files,
                                  etude_predictor **out) {
  etude_predictor *self = etude_allocate(allocator, 1, sizeof *self);
  if (!self) {
    etude_model_files_free(allocator, &files);
    return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a predictor");
  }
  *self = (etude_predictor){.allocator = *allocator, .references = 1, .threads = 1, .files = files};
  const etude_status status = read_files(self, error, folder);
  if (status)
    etude_predictor_release(self);
  else
    *out = self;
  return status;
}

etude_predictor *etude_predictor_retain(etude_predictor *predictor) {
  if (predictor) predictor->references++;
  return predictor;
}

void etude_predictor_release(etude_predictor *predictor) {
  if (!predictor || --predictor->references) return;
  const etude_allocator allocator = predictor->allocator;
  etude_workspaces_close(predictor);
  for (size_t i = 0; predictor->weights && i < predictor->program->ports[ETUDE_PORT_CONSTANT]; i++)
    etude_free(&allocator, predictor->weights[i].copy);
  etude_free(&allocator, predictor->weights);
  etude_free(&allocator, predictor->images);
  etude_program_close(predictor->program);
  json_decref(predictor->manifest);
  etude_model_files_free(&allocator, &predictor->files);
  etude_free(&allocator, predictor);
}

etude_status etude_predictor_require(const etude_predictor *self, const char *function,
                                     const char *kind) {
  if (self->kind && strcmp(self->kind, kind) == 0) return ETUDE_OK;
  return etude_fail(etude_thread_error(), ETUDE_ERR_ARGUMENT,
                    "%s needs a model with the preprocessing '%s', but this one has '%s'", function,
                    kind, self->kind ? self->kind : "none");
}

const etude_output *etude_predictor_output(const etude_predictor *self, const char *name) {
  const etude_program *program = self->program;
  if (!name && program->ports[ETUDE_PORT_OUTPUT] == 1) return program->outputs;
  for (size_t i = 0; i < program->ports[ETUDE_PORT_OUTPUT]; i++)
    if (strcmp(program->outputs[i].name, name ? name : "logits") == 0) return &program->outputs[i];
  return NULL;
}

size_t etude_sample_width(const etude_program_value *value) {
  size_t width = 1;
  for (int axis = 0; axis < value->rank; axis++) {
    if (etude_follows_length(value->shape[axis])) return 0;
    width *= (size_t)etude_evaluate(value->shape[axis], (etude_extent){1, 1});
  }
  return width;
}

etude_status etude_predictor_describe(const etude_predictor *predictor,
                                      etude_predictor_facts *facts) {
  ETUDE_NEED(etude_thread_error(), predictor, facts);
  const etude_program *program = predictor->program;
  const etude_output *output = etude_predictor_output(predictor, NULL);
  const etude_predictor_facts own = {
      .version = predictor->version,
      .input_width = program->ports[ETUDE_PORT_INPUT] ? etude_sample_width(program->values) : 0,
      .output_width = output ? etude_sample_width(&program->values[output->value]) : 0,
      .class_count = json_array_size(json_object_get(predictor->manifest, "classes")),
      .preprocessing = predictor->kind,
  };
  return ETUDE_WRITE_SIZED(etude_thread_error(), etude_predictor_facts, facts, &own);
}

const char *etude_predictor_class_name(const etude_predictor *predictor, size_t label) {
  if (!predictor) return NULL;
  return json_string_value(json_array_get(json_object_get(predictor->manifest, "classes"), label));
}
