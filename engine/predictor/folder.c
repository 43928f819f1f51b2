/* Predictors from model folders, and back. */
#include "base/budget.h"
#include "base/threads.h"
#include "formats/input_file.h"
#include "formats/os_error.h"
#include "formats/output_file.h"
#include "predictor/predictor.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TOKENIZER_FILE "tokenizer.json"
#define TOKENIZER_CONFIG_FILE "tokenizer_config.json"

enum { LONGEST_FOLDER = PATH_MAX - 64 };

static const uint64_t MOST_JSON_BYTES = (uint64_t)256 << 20;

typedef struct path {
  char text[PATH_MAX];
} path;

static path path_in(const char *folder, const char *name) {
  path joined;
  (void)snprintf(joined.text, sizeof joined.text, "%.*s/%s", LONGEST_FOLDER + 16, folder, name);
  return joined;
}

static etude_status check_length(etude_error *error, const char *folder) {
  if (*folder && strlen(folder) <= LONGEST_FOLDER) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_ARGUMENT, "a folder's path must have 1 to %d bytes",
                    LONGEST_FOLDER);
}

static etude_status read_whole(const etude_allocator *allocator, etude_error *error, path file,
                               uint64_t most_bytes, etude_contents *out) {
  etude_input_file *input = NULL;
  ETUDE_TRY(etude_input_file_open(allocator, error, file.text, &input));
  const uint64_t bytes = etude_input_file_limit(input);
  out->data =
      bytes <= most_bytes ? etude_allocate_aligned(allocator, bytes, ETUDE_DEVICE_ALIGNMENT) : NULL;
  etude_status status = ETUDE_OK;
  if (out->data)
    status = etude_input_file_read(input, out->data, bytes, &out->bytes);
  else if (bytes <= most_bytes)
    status = etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for %s", file.text);
  else
    status = etude_fail(error, ETUDE_ERR_DATA, "%s is over the limit of 256 MiB", file.text);
  etude_input_file_close(input);
  return status;
}

static etude_status read_files(const etude_allocator *allocator, etude_error *error,
                               const char *folder, etude_model_files *files) {
  ETUDE_TRY(read_whole(allocator, error, path_in(folder, ETUDE_MANIFEST_FILE), MOST_JSON_BYTES,
                       &files->manifest));
  ETUDE_TRY(read_whole(allocator, error, path_in(folder, ETUDE_PROGRAM_FILE), MOST_JSON_BYTES,
                       &files->program));
  ETUDE_TRY(read_whole(allocator, error, path_in(folder, ETUDE_WEIGHTS_FILE), UINT64_MAX,
                       &files->weights));

  const path whole = path_in(folder, TOKENIZER_FILE);
  const path config = path_in(folder, TOKENIZER_CONFIG_FILE);
  if (access(whole.text, F_OK) != 0) return ETUDE_OK;
  const etude_tokenizer_files names = {
      .tokenizer = whole.text, .config = access(config.text, F_OK) == 0 ? config.text : NULL};
  return etude_tokenizer_load(allocator, error, &names, &files->tokenizer);
}

etude_status etude_predictor_load(const char *folder, const etude_predictor_options *options,
                                  etude_predictor **out) {
  etude_error *error = etude_thread_error();
  etude_predictor_options own;
  etude_allocator allocator;
  ETUDE_NEED(error, folder, out);
  ETUDE_TRY(check_length(error, folder));
  ETUDE_TRY(ETUDE_READ_SIZED(error, etude_predictor_options, options, &own));
  if (own.threads < 0 || own.threads > ETUDE_MAX_THREADS)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "threads is %d, but must be from 1 to %d",
                      own.threads, ETUDE_MAX_THREADS);
  ETUDE_TRY(etude_choose_allocator(error, own.allocator, own.memory_limit, &allocator));

  etude_model_files files = {0};
  etude_status status = read_files(&allocator, error, folder, &files);
  if (status)
    etude_model_files_free(&allocator, &files);
  else
    status = etude_predictor_open(&allocator, error, folder, files, out);
  if (!status && own.threads) (*out)->threads = own.threads;
  if (own.memory_limit) etude_budget_let_go(&allocator);
  return status;
}

static etude_status write_whole(etude_error *error, path file, etude_contents contents) {
  return etude_output_file_write_whole(error, file.text, contents.data, contents.bytes);
}

static etude_status write_files(etude_error *error, const char *folder,
                                const etude_model_files *files) {
  ETUDE_TRY(write_whole(error, path_in(folder, ETUDE_MANIFEST_FILE), files->manifest));
  ETUDE_TRY(write_whole(error, path_in(folder, ETUDE_PROGRAM_FILE), files->program));
  ETUDE_TRY(write_whole(error, path_in(folder, ETUDE_WEIGHTS_FILE), files->weights));
  return files->tokenizer ? etude_tokenizer_save(files->tokenizer, error, folder) : ETUDE_OK;
}

static void remove_staging(const char *folder) {
  static const char *const NAMES[] = {ETUDE_MANIFEST_FILE, ETUDE_PROGRAM_FILE, ETUDE_WEIGHTS_FILE,
                                      TOKENIZER_FILE, TOKENIZER_CONFIG_FILE};
  for (size_t i = 0; i < ETUDE_COUNT_OF(NAMES); i++) {
    const path file = path_in(folder, NAMES[i]);
    (void)unlink(file.text);
  }
  (void)rmdir(folder);
}

etude_status etude_predictor_save(const etude_predictor *predictor, const char *folder) {
  etude_error *error = etude_thread_error();
  ETUDE_NEED(error, predictor, folder);
  ETUDE_TRY(check_length(error, folder));
  int length = (int)strlen(folder);
  while (length > 1 && folder[length - 1] == '/') length--;

  path staging;
  (void)snprintf(staging.text, sizeof staging.text, "%.*s.%d.new", length, folder, (int)gettid());
  etude_status status = write_files(error, staging.text, &predictor->files);
  if (!status && rename(staging.text, folder) != 0)
    status = etude_fail_os(error, "make it a model folder", folder);
  if (status) remove_staging(staging.text);
  return status;
}
