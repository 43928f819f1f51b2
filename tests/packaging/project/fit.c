/* fit RECIPE.lua: trains what the recipe returns. It needs none of Lua's headers. */
#include <etude/etude.h>
#include <stdio.h>

int main(int argc, char **argv) {
  etude_context *context = NULL;
  if (argc != 2 || etude_open(NULL, &context)) return 2;

  etude_trainer *trainer = NULL;
  etude_status status = etude_trainer_from_file(context, argv[1], &trainer);
  if (!status) status = etude_trainer_fit(trainer);
  if (status) (void)fprintf(stderr, "%s\n", etude_last_error(context));
  etude_trainer_release(trainer);
  etude_close(context);
  return status != ETUDE_OK;
}
