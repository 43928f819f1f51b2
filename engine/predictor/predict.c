/* Predictions from numbers that need no preprocessing. */
#include "predictor/workspace.h"

#include <string.h>

enum { MOST_CALLERS = 256, TRIAL_LENGTH = 1 };

/* The formulas come from a file, so they may give any size. */
static etude_status floats_at(etude_workspace *workspace, const etude_program_value *value,
                              etude_extent extent, etude_layout *out) {
  int64_t shape[ETUDE_MAX_RANK] = {0};
  for (int axis = 0; axis < value->rank; axis++)
    shape[axis] = etude_evaluate(value->shape[axis], extent);
  return etude_check_layout(&workspace->ctx->error, "the model's program", ETUDE_FLOAT32,
                            value->rank, shape, out);
}

/* Values for a model of sequences are one sequence. */
static etude_status set_floats(etude_workspace *workspace, const float *values, size_t count) {
  const etude_program_value *input = workspace->predictor->program->values;
  etude_layout unit, layout;
  ETUDE_TRY(floats_at(workspace, input, (etude_extent){1, 1}, &unit));
  const size_t width = (size_t)etude_numel(&unit);
  const int64_t units = width ? (int64_t)(count / width) : 0;
  const etude_extent extent =
      etude_sample_width(input) ? (etude_extent){units, 1} : (etude_extent){1, units};
  ETUDE_TRY(floats_at(workspace, input, extent, &layout));
  if (count == 0 || (size_t)etude_numel(&layout) != count)
    return etude_fail(&workspace->ctx->error, ETUDE_ERR_ARGUMENT,
                      "the model takes %zu values for each sample, but got %zu", width, count);
  return etude_workspace_set_only_input(workspace, layout, values);
}

etude_status etude_predict_f32(etude_predictor *predictor, const float *input, size_t input_count,
                               float *output, size_t output_count) {
  etude_workspace *workspace = NULL;
  ETUDE_NEED(etude_thread_error(), predictor, input, output);
  ETUDE_TRY(etude_workspace_take(predictor, &workspace));
  etude_status status = set_floats(workspace, input, input_count);
  if (!status)
    status = etude_workspace_answer(workspace, (etude_answer_room){NULL, output, output_count});
  return etude_workspace_give_back(workspace, status);
}

static etude_status set_named(etude_workspace *workspace, size_t port, const etude_input *inputs,
                              size_t count) {
  etude_error *error = &workspace->ctx->error;
  const char *name = etude_program_port_name(workspace->predictor->program, ETUDE_PORT_INPUT, port);
  for (const etude_input *input = inputs; input < inputs + count; input++) {
    if (!input->name || !input->data || strcmp(input->name, name) != 0) continue;
    etude_layout layout;
    ETUDE_TRY(etude_check_layout(error, name, input->dtype, input->rank, input->shape, &layout));
    return etude_workspace_set_input(workspace, port, layout, input->data);
  }
  return etude_fail(error, ETUDE_ERR_ARGUMENT, "the model needs data for the input '%s'", name);
}

etude_status etude_predict(etude_predictor *predictor, const etude_input *inputs,
                           size_t input_count, const char *output_name, float *output,
                           size_t output_count) {
  etude_workspace *workspace = NULL;
  ETUDE_NEED(etude_thread_error(), predictor, inputs, output);
  ETUDE_TRY(etude_workspace_take(predictor, &workspace));
  etude_status status = ETUDE_OK;
  for (size_t port = 0; port < predictor->program->ports[ETUDE_PORT_INPUT] && !status; port++)
    status = set_named(workspace, port, inputs, input_count);
  if (!status)
    status =
        etude_workspace_answer(workspace, (etude_answer_room){output_name, output, output_count});
  return etude_workspace_give_back(workspace, status);
}

/* It takes the very steps of etude_predict_f32, so that it leaves the same plan and blocks. */
static etude_status run_on_zeros(etude_workspace *workspace) {
  const etude_program *program = workspace->predictor->program;
  const etude_output *output = etude_predictor_output(workspace->predictor, NULL);
  const etude_extent extent = {1, TRIAL_LENGTH};
  const etude_allocator *allocator = &workspace->ctx->allocator;
  etude_layout layout;
  etude_status status = ETUDE_OK;
  for (size_t port = 0; port < program->ports[ETUDE_PORT_INPUT] && !status; port++) {
    ETUDE_TRY(floats_at(workspace, &program->values[port], extent, &layout));
    float *zeros = etude_allocate(allocator, (size_t)etude_numel(&layout), sizeof *zeros);
    if (!zeros) return etude_out_of_memory(workspace->ctx, "a sample");
    status = etude_workspace_set_input(workspace, port, layout, zeros);
    etude_free(allocator, zeros);
  }
  ETUDE_TRY(status);

  if (!output) output = program->outputs;
  ETUDE_TRY(floats_at(workspace, &program->values[output->value], extent, &layout));
  etude_answer_room room = {output->name, NULL, (size_t)etude_numel(&layout)};
  room.values = etude_allocate(allocator, room.count, sizeof *room.values);
  if (!room.values) return etude_out_of_memory(workspace->ctx, "a sample");
  status = etude_workspace_answer(workspace, room);
  etude_free(allocator, room.values);
  return status;
}

/* The second run is the first to find blocks that have come back, which lists must then hold. */
static etude_status rehearse(etude_workspace *workspace) {
  /* Nothing is known of the lengths to come, and a model may refuse a short one. */
  if (!etude_sample_width(workspace->predictor->program->values)) return ETUDE_OK;
  for (int run = 0; run < 2; run++) {
    ETUDE_TRY(run_on_zeros(workspace));
    etude_workspace_clear(workspace);
  }
  return ETUDE_OK;
}

/* Each is held until all are ready, or the same one would be found again. */
static etude_status prepare(etude_predictor *predictor, int callers) {
  etude_workspace *workspace = NULL;
  if (callers == 0) return ETUDE_OK;
  ETUDE_TRY(etude_workspace_take(predictor, &workspace));
  const etude_status own = rehearse(workspace);
  const etude_status rest = own ? own : prepare(predictor, callers - 1);
  (void)etude_workspace_give_back(workspace, own);
  return rest;
}

etude_status etude_predictor_prepare(etude_predictor *predictor, int callers) {
  ETUDE_NEED(etude_thread_error(), predictor);
  if (callers < 1 || callers > MOST_CALLERS)
    return etude_fail(etude_thread_error(), ETUDE_ERR_ARGUMENT,
                      "callers is %d, but must be from 1 to %d", callers, MOST_CALLERS);
  return prepare(predictor, callers);
}
