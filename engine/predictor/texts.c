/* Predictions from texts, which are encoded and padded as those of training were. */
#include "corpus/rows.h"
#include "predictor/workspace.h"

#include <string.h>

static int64_t element_of(const char *field, const etude_tokens *tokens, size_t at,
                          int32_t pad_id) {
  const bool is_padding = at >= tokens->count;
  if (strcmp(field, "attention_mask") == 0) return !is_padding;
  if (strcmp(field, "token_type_ids") == 0)
    return is_padding || !tokens->type_ids ? 0 : tokens->type_ids[at];
  if (is_padding) return pad_id == ETUDE_NO_TOKEN ? 0 : pad_id;
  return tokens->ids[at];
}

static etude_status set_inputs(etude_workspace *workspace, const etude_tokens *tokens,
                               int64_t most) {
  const etude_predictor *predictor = workspace->predictor;
  const int32_t pad_id = etude_tokenizer_describe(predictor->files.tokenizer)->pad_id;
  const int64_t shape[] = {1, etude_padded_length((int64_t)tokens->count, most)};
  int64_t *row = etude_allocate(&workspace->ctx->allocator, (size_t)shape[1], sizeof *row);
  etude_status status = row ? ETUDE_OK : etude_out_of_memory(workspace->ctx, "a text");
  for (size_t port = 0; port < predictor->program->ports[ETUDE_PORT_INPUT] && !status; port++) {
    const char *field = etude_program_port_name(predictor->program, ETUDE_PORT_INPUT, port);
    for (size_t at = 0; at < (size_t)shape[1]; at++)
      row[at] = element_of(field, tokens, at, pad_id);
    status =
        etude_workspace_set_input(workspace, port, etude_row_major(ETUDE_INT64, 2, shape), row);
  }
  etude_free(&workspace->ctx->allocator, row);
  return status;
}

etude_status etude_predict_text(etude_predictor *predictor, const char *text, const char *pair,
                                float *output, size_t output_count) {
  etude_error *error = etude_thread_error();
  ETUDE_NEED(error, predictor, text, output);
  ETUDE_TRY(etude_predictor_require(predictor, __func__, "text"));
  const json_int_t most =
      json_integer_value(json_object_get(predictor->preprocessing, "max_length"));
  if (most < 1)
    return etude_fail(error, ETUDE_ERR_DATA, "the model's preprocessing has no max_length");
  if (!pair && json_object_get(predictor->preprocessing, "pair"))
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "the model learnt from pairs of texts, so it needs one");

  const etude_encode_request request = {.text = {text, strlen(text)},
                                        .pair = {pair, pair ? strlen(pair) : 0},
                                        .max_length = (size_t)most};
  etude_workspace *workspace = NULL;
  etude_tokens tokens;
  ETUDE_TRY(etude_workspace_take(predictor, &workspace));
  etude_status status = etude_workspace_encode(workspace, &request, &tokens);
  if (!status) status = set_inputs(workspace, &tokens, most);
  if (!status)
    status = etude_workspace_answer(workspace, (etude_answer_room){NULL, output, output_count});
  return etude_workspace_give_back(workspace, status);
}
