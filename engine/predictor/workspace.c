#include "predictor/workspace.h"

#include "ops/ops.h"
#include "tensor/loan.h"
#include "tensor/transfer.h"

#include <inttypes.h>

static void release_all(etude_workspace *self, etude_tensor **tensors, etude_port kind) {
  for (size_t i = 0; tensors && i < self->predictor->program->ports[kind]; i++)
    etude_tensor_store(self->ctx, &tensors[i], NULL);
}

static void close_workspace(etude_workspace *self) {
  const etude_allocator *allocator = &self->predictor->allocator;
  release_all(self, self->constants, ETUDE_PORT_CONSTANT);
  etude_context_close(self->ctx);
  etude_recycler_close(&self->recycler);
  etude_recycler_close(&self->pixel_recycler);
  etude_encoder_close(self->encoder);
  etude_free(allocator, (void *)self->inputs);
  etude_free(allocator, self);
}

static etude_status fill_in(etude_workspace *self, etude_error *error) {
  const etude_predictor *predictor = self->predictor;
  const size_t *ports = predictor->program->ports;
  const etude_allocator recycling = etude_recycler_open(&self->recycler, &predictor->allocator, 1);
  self->pixels =
      etude_recycler_open(&self->pixel_recycler, &predictor->allocator, ETUDE_SCRATCH_ALIGNMENT);
  const etude_settings settings = {.device = "cpu", .threads = predictor->threads};
  ETUDE_TRY(etude_context_open(&recycling, &settings, error, &self->ctx));
  self->ctx->grad_enabled = false;

  const size_t count =
      ports[ETUDE_PORT_INPUT] + ports[ETUDE_PORT_CONSTANT] + ports[ETUDE_PORT_OUTPUT];
  self->inputs =
      (etude_tensor **)etude_allocate(&predictor->allocator, count, sizeof(etude_tensor *));
  if (!self->inputs) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a workspace");
  self->constants = self->inputs + ports[ETUDE_PORT_INPUT];
  self->outputs = self->constants + ports[ETUDE_PORT_CONSTANT];

  etude_status status = ETUDE_OK;
  for (size_t i = 0; i < ports[ETUDE_PORT_CONSTANT] && !status; i++) {
    const etude_weight *weight = &predictor->weights[i];
    status = etude_borrow(self->ctx, weight->layout, (etude_loan){.data = weight->elements},
                          &self->constants[i]);
  }
  if (status) *error = self->ctx->error;
  return status;
}

etude_status etude_workspace_take(etude_predictor *predictor, etude_workspace **out) {
  for (*out = atomic_load(&predictor->workspaces); *out; *out = (*out)->older)
    if (!atomic_exchange(&(*out)->is_taken, true)) return ETUDE_OK;

  etude_workspace *self = etude_allocate(&predictor->allocator, 1, sizeof *self);
  if (!self)
    return etude_fail(etude_thread_error(), ETUDE_ERR_MEMORY, "out of memory for a workspace");
  *self = (etude_workspace){.is_taken = true, .predictor = predictor};
  const etude_status status = fill_in(self, etude_thread_error());
  if (status) {
    close_workspace(self);
    return status;
  }
  self->older = atomic_load(&predictor->workspaces);
  while (!atomic_compare_exchange_weak(&predictor->workspaces, &self->older, self)) continue;
  *out = self;
  return ETUDE_OK;
}

void etude_workspace_clear(etude_workspace *self) {
  release_all(self, self->inputs, ETUDE_PORT_INPUT);
  release_all(self, self->outputs, ETUDE_PORT_OUTPUT);
}

etude_status etude_workspace_give_back(etude_workspace *self, etude_status status) {
  etude_workspace_clear(self);
  if (status) {
    etude_explain(etude_thread_error(), "%s", self->ctx->error.message);
    etude_tape_reset(self->ctx, false); /* or the next call would meet this one's faults */
    (void)etude_wait(self->ctx);
  }
  atomic_store(&self->is_taken, false);
  return status;
}

void etude_workspaces_close(etude_predictor *predictor) {
  for (etude_workspace *self = predictor->workspaces, *older = NULL; self; self = older) {
    older = self->older;
    close_workspace(self);
  }
}

etude_status etude_workspace_set_input(etude_workspace *self, size_t port, etude_layout layout,
                                       const void *elements) {
  etude_context *ctx = self->ctx;
  const etude_frame frame = etude_frame_open(ctx);
  etude_tensor *input = etude_cast(ctx, etude_from_host(ctx, layout, elements),
                                   self->predictor->program->values[port].dtype);
  return etude_frame_return(ctx, frame, input, &self->inputs[port]);
}

etude_status etude_workspace_set_only_input(etude_workspace *self, etude_layout layout,
                                            const void *elements) {
  const size_t count = self->predictor->program->ports[ETUDE_PORT_INPUT];
  if (count == 1) return etude_workspace_set_input(self, 0, layout, elements);
  return etude_fail(&self->ctx->error, ETUDE_ERR_ARGUMENT,
                    "this model has %zu inputs, so it needs etude_predict", count);
}

etude_status etude_workspace_answer(etude_workspace *self, etude_answer_room room) {
  etude_context *ctx = self->ctx;
  const etude_program *program = self->predictor->program;
  const etude_output *wanted = etude_predictor_output(self->predictor, room.name);
  if (!wanted)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT, "the model has no output '%s'",
                      room.name ? room.name : "logits");
  ETUDE_TRY(etude_program_run(ctx, program, self->inputs, self->constants, self->outputs));

  etude_tensor *output = self->outputs[wanted - program->outputs];
  if ((size_t)etude_numel(&output->layout) != room.count)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                      "the model gives %s, which is %" PRId64 " values, but there is room for %zu",
                      etude_describe(&output->layout).text, etude_numel(&output->layout),
                      room.count);
  return etude_to_host_as(ctx, output, ETUDE_FLOAT32, room.values);
}

etude_status etude_workspace_encode(etude_workspace *self, const etude_encode_request *request,
                                    etude_tokens *out) {
  etude_error *error = &self->ctx->error;
  etude_tokenizer *tokenizer = self->predictor->files.tokenizer;
  if (!tokenizer) return etude_fail(error, ETUDE_ERR_ARGUMENT, "this model has no tokenizer");
  if (!self->encoder) ETUDE_TRY(etude_encoder_open(tokenizer, error, &self->encoder));
  return etude_encode(self->encoder, error, request, out);
}
