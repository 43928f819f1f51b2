/* Names photos with a model folder, such as scripts/recipes/photos.lua writes. It runs no Lua.
 *
 *   photos MODEL_FOLDER PHOTO... */
#include <etude/etude.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Returns NULL on failure. The caller frees the result. */
static char *read_file(const char *path, size_t *bytes) {
  FILE *file = fopen(path, "rb");
  if (!file) return NULL;
  const long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  char *contents = size >= 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)size + 1) : NULL;
  if (contents) *bytes = fread(contents, 1, (size_t)size, file);
  (void)fclose(file);
  return contents;
}

static void print_best(const etude_predictor *model, const float *logits, size_t classes) {
  size_t best = 0;
  for (size_t i = 1; i < classes; i++)
    if (logits[i] > logits[best]) best = i;
  double total = 0;
  for (size_t i = 0; i < classes; i++) total += expf(logits[i] - logits[best]);
  printf("%s %.3f\n", etude_predictor_class_name(model, best), 1 / total);
}

/* The predictor resizes, crops and normalizes, by the code that did so in evaluation. */
static bool name_photo(etude_predictor *model, const char *path, float *logits, size_t classes) {
  size_t bytes = 0;
  char *contents = read_file(path, &bytes);
  if (!contents) {
    perror(path);
    return false;
  }
  const etude_status status = etude_predict_image(model, contents, bytes, logits, classes);
  free(contents);
  if (status) {
    (void)fprintf(stderr, "%s: %s\n", path, etude_last_error(NULL));
    return false;
  }
  printf("%s: ", path);
  print_best(model, logits, classes);
  return true;
}

int main(int count, char **arguments) {
  if (count < 3) {
    (void)fputs("usage: photos MODEL_FOLDER PHOTO...\n", stderr);
    return 2;
  }
  etude_predictor *model = NULL;
  etude_predictor_facts facts = {.size = sizeof facts};
  if (etude_predictor_load(arguments[1], NULL, &model) || etude_predictor_describe(model, &facts)) {
    (void)fprintf(stderr, "%s\n", etude_last_error(NULL));
    return 1;
  }

  if (facts.class_count == 0) {
    (void)fprintf(stderr, "%s has no names of classes\n", arguments[1]);
    etude_predictor_release(model);
    return 1;
  }

  float *logits = calloc(facts.class_count, sizeof *logits);
  bool has_named_all = logits != NULL;
  for (int i = 2; logits && i < count; i++)
    has_named_all &= name_photo(model, arguments[i], logits, facts.class_count);

  free(logits);
  etude_predictor_release(model);
  return !has_named_all;
}
