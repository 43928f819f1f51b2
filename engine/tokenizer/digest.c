/* Hashes what a tokenizer does, not how its file is laid out. Stored caches and runs hold the
 * result, so it must not change. */
#include "base/random.h"
#include "tokenizer/parts.h"
#include "tokenizer/roles.h"

static void fold(uint64_t *digest, int64_t value) {
  *digest = etude_hash(*digest, (uint64_t)value);
}

static void fold_tokens(uint64_t *digest, const etude_tokenizer *self) {
  fold(digest, (int64_t)self->model_words);
  for (int64_t id = 0; id < self->facts.vocab_size; id++) {
    etude_span token = {"", 0};
    fold(digest, etude_tokenizer_token(self, id, &token));
    *digest = etude_hash_span(*digest, token);
  }
}

/* A sum, since the order of added tokens in the file does not matter. */
static void fold_added(uint64_t *digest, const etude_added_tokens *set) {
  uint64_t sum = 0;
  for (size_t i = 0; i < set->nodes.count; i++) {
    const etude_added_token token = set->nodes.items[i];
    const int flags = token.is_special | token.strips_left << 1 | token.strips_right << 2;
    if (token.exists) sum += etude_hash((uint64_t)token.id, (uint64_t)flags);
  }
  *digest = etude_hash(*digest, sum);
}

static void fold_model(uint64_t *digest, const etude_tokenizer *self) {
  fold(digest, self->is_wordpiece);
  *digest = etude_hash_span(*digest, etude_bytes_span(&self->wordpiece.prefix));
  fold(digest, (int64_t)self->wordpiece.max_characters);
  fold(digest, self->bpe.ignores_merges);
  for (int byte = 0; byte < ETUDE_BYTE_VALUES; byte++) fold(digest, self->bpe.byte_ids[byte]);
  for (size_t i = 0; i < self->bpe.merges.count; i++) {
    fold(digest, self->bpe.merges.items[i].left);
    fold(digest, self->bpe.merges.items[i].right);
  }
}

static void fold_template(uint64_t *digest, const etude_template *template) {
  fold(digest, (int64_t) template->count);
  for (size_t i = 0; i < template->count; i++) {
    fold(digest, template->parts[i].id);
    fold(digest, template->parts[i].type_id);
  }
}

uint64_t etude_tokenizer_digest(const etude_tokenizer *self) {
  uint64_t digest = 0;
  fold_tokens(&digest, self);
  fold_added(&digest, &self->raw_tokens);
  fold(&digest, self->normalizer_steps);
  fold_added(&digest, &self->normalized_tokens);
  for (size_t i = 0; i < self->split_count; i++) {
    digest = etude_hash(digest, self->splits[i].source_hash);
    fold(&digest, self->splits[i].keeps_gaps);
  }
  fold(&digest, self->adds_prefix_space);
  fold(&digest, self->splits_like_gpt2);
  fold_model(&digest, self);
  fold_template(&digest, &self->single);
  fold_template(&digest, &self->pair);
  for (int i = 0; i < ETUDE_ROLES; i++) fold(&digest, etude_role_id(&etude_roles[i], &self->facts));
  return digest;
}
