/* Continues a text, as model:generate does in Lua. */
#include "predictor/workspace.h"
#include "program/decoder.h"
#include "text/characters.h"

#include <math.h>
#include <string.h>

enum { USUAL_NEW_TOKENS = 64, MOST_NEW_TOKENS = 1 << 23 };

static const char REPLACEMENT[] = "\xEF\xBF\xBD";

typedef struct generation {
  etude_workspace *workspace;
  etude_generate_options options;
  etude_text_function *on_text;
  void *user;
  bool goes_on;
  etude_decoder *decoder;
  etude_byte_list held; /* what has yet to be passed on: the start of a character */
} generation;

static void emit(generation *self, const char *text, size_t bytes) {
  if (bytes && self->goes_on) self->goes_on = self->on_text(text, bytes, self->user);
}

static void emit_held(generation *self, bool is_last) {
  const etude_span text = etude_bytes_span(&self->held);
  size_t at = 0;
  size_t sent = 0;
  while (at < text.bytes) {
    const etude_character next = etude_character_at(text, at);
    if (next.code == ETUDE_UNFINISHED && !is_last) break;
    if (next.code < 0) {
      emit(self, text.text + sent, at - sent);
      emit(self, REPLACEMENT, sizeof REPLACEMENT - 1);
      sent = at + next.bytes;
    }
    at += next.bytes;
  }
  emit(self, text.text + sent, at - sent);
  etude_drop_bytes(&self->held, at);
}

static etude_status read_prompt(generation *self, const char *prompt) {
  const etude_predictor *predictor = self->workspace->predictor;
  const etude_encode_request request = {
      .text = {*prompt ? prompt : "\n", *prompt ? strlen(prompt) : 1}};
  etude_tokens tokens;
  ETUDE_TRY(etude_workspace_encode(self->workspace, &request, &tokens));
  const int32_t *end_id = &etude_tokenizer_describe(predictor->files.tokenizer)->eos_id;
  if (!*prompt && *end_id != ETUDE_NO_TOKEN) tokens = (etude_tokens){.ids = end_id, .count = 1};

  const json_int_t most = json_integer_value(json_object_get(predictor->manifest, "max_length"));
  const int64_t given = (int64_t)tokens.count;
  const int64_t wanted = given + self->options.max_new_tokens;
  const int64_t capacity = most > 0 && most < wanted ? most : wanted;
  ETUDE_TRY(etude_decoder_open(self->workspace->ctx, predictor->program, self->workspace->constants,
                               capacity, &self->decoder));
  for (int64_t at = given > capacity ? given - capacity : 0; at < given; at++)
    etude_decoder_append(self->decoder, tokens.ids[at]);
  return ETUDE_OK;
}

static etude_status generate(generation *self, const char *prompt) {
  ETUDE_TRY(read_prompt(self, prompt));
  etude_context *ctx = self->workspace->ctx;
  const etude_tokenizer *tokenizer = self->workspace->predictor->files.tokenizer;
  const etude_tokenizer_facts *facts = etude_tokenizer_describe(tokenizer);
  const etude_generate_options *options = &self->options;
  const etude_sampling sampling = {options->temperature, options->top_k, options->top_p,
                                   options->seed, facts->vocab_size};

  bool is_first = true;
  for (int made = 0; made < options->max_new_tokens && self->goes_on; made++) {
    int64_t token = 0;
    etude_span piece = {0};
    ETUDE_TRY(etude_decoder_next(ctx, self->decoder, &sampling, &token));
    if (token == facts->eos_id && !options->ignores_end) break;
    if (!etude_tokenizer_decode(tokenizer, token, is_first, &piece) || !piece.bytes) continue;
    if (!etude_append_bytes(&ctx->allocator, &self->held, piece))
      return etude_out_of_memory(ctx, "a text");
    is_first = false;
    emit_held(self, false);
  }
  emit_held(self, true);
  return ETUDE_OK;
}

static etude_status read_options(const etude_generate_options *given, etude_generate_options *own) {
  ETUDE_TRY(ETUDE_READ_SIZED(etude_thread_error(), etude_generate_options, given, own));
  if (own->max_new_tokens == 0) own->max_new_tokens = USUAL_NEW_TOKENS;
  if (own->top_p == 0) own->top_p = 1;
  if (own->max_new_tokens > 0 && own->max_new_tokens <= MOST_NEW_TOKENS && own->top_k >= 0 &&
      own->temperature >= 0 && isfinite(own->temperature) && own->top_p > 0 && own->top_p <= 1)
    return ETUDE_OK;
  return etude_fail(etude_thread_error(), ETUDE_ERR_ARGUMENT,
                    "etude_generate needs at most 2^23 new tokens, a top_p of at most 1, and no "
                    "option that is negative or not finite");
}

etude_status etude_generate(etude_predictor *predictor, const char *prompt,
                            const etude_generate_options *options, etude_text_function *on_text,
                            void *user) {
  generation self = {.on_text = on_text, .user = user, .goes_on = true};
  ETUDE_NEED(etude_thread_error(), predictor, prompt, on_text);
  ETUDE_TRY(read_options(options, &self.options));
  ETUDE_TRY(etude_workspace_take(predictor, &self.workspace));
  const etude_status status = generate(&self, prompt);
  etude_decoder_close(self.workspace->ctx, self.decoder);
  etude_free(&self.workspace->ctx->allocator, self.held.items);
  return etude_workspace_give_back(self.workspace, status);
}
