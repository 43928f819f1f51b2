#include "corpus/rows.h"

#include "base/random.h"
#include "data/permutation.h"

#include <inttypes.h>

/* Of the tokens that BERT must predict, most are hidden, and half of the rest are replaced. */
static const float HIDDEN_SHARE = 0.8F, HIDDEN_OR_REPLACED_SHARE = 0.9F;

enum { SHORTEST_STEP = 8, STEPS_BELOW = 8 };

/* The tokens that a row takes. For the next token that is one more than its inputs. */
typedef struct stretch {
  int64_t document; /* -1 if it is packed */
  int64_t start, tokens;
  bool is_cut;
} stretch;

/* The ids round a masked row, each perhaps ETUDE_NO_TOKEN. */
typedef struct brackets {
  int32_t opening, closing;
} brackets;

static brackets brackets_of(const etude_corpus *corpus) {
  const etude_tokenizer_facts *facts = etude_tokenizer_describe(corpus->tokenizer);
  return (brackets){facts->cls_id, facts->sep_id};
}

/* How many more places a row fills than it takes tokens. */
static int64_t surplus(const etude_corpus *corpus) {
  if (corpus->task != ETUDE_TASK_MASKED) return corpus->task == ETUDE_TASK_NEXT_TOKEN ? -1 : 0;
  const brackets ends = brackets_of(corpus);
  return (ends.opening != ETUDE_NO_TOKEN) + (ends.closing != ETUDE_NO_TOKEN);
}

static int64_t packing_step(const etude_corpus *corpus) {
  return corpus->length - (corpus->task == ETUDE_TASK_MASKED ? surplus(corpus) : 0);
}

etude_status etude_corpus_check(const etude_corpus *corpus, etude_error *error) {
  const etude_token_footer *footer = &corpus->file->footer;
  const int64_t available = corpus->packed ? footer->tokens : footer->documents;
  const bool is_labelled = corpus->task == ETUDE_TASK_CLASSIFY || corpus->task == ETUDE_TASK_SCORE;
  if (corpus->first < 0 || corpus->count < 0 || corpus->count > available - corpus->first ||
      (corpus->packed && is_labelled))
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "the token file has no such part");
  if (packing_step(corpus) < 1 || corpus->length > INT32_MAX)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "a row of length %" PRId64 " cannot hold text",
                      corpus->length);
  if (corpus->task == ETUDE_TASK_MASKED &&
      etude_tokenizer_describe(corpus->tokenizer)->mask_id == ETUDE_NO_TOKEN)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "masking needs a tokenizer with a [MASK] token");
  return ETUDE_OK;
}

int64_t etude_corpus_rows(const etude_corpus *corpus) {
  if (!corpus->packed) return corpus->count;
  const int64_t inputs = corpus->count - (corpus->task == ETUDE_TASK_NEXT_TOKEN);
  return inputs > 0 ? (inputs - 1) / packing_step(corpus) + 1 : 0;
}

static stretch find(const etude_corpus *corpus, int64_t row) {
  const etude_token_file *file = corpus->file;
  stretch found = {.document = -1};
  int64_t end = corpus->first + corpus->count;
  if (corpus->packed) {
    found.start = corpus->first + row * packing_step(corpus);
  } else {
    found.document = corpus->first + row;
    if (corpus->scattered)
      found.document = (int64_t)etude_permute(corpus->scatter_key, (uint64_t)file->footer.documents,
                                              (uint64_t)found.document);
    found.start = etude_document_start(file, found.document);
    end = file->documents[found.document].end;
  }
  const int64_t room = corpus->length - surplus(corpus);
  found.is_cut = end - found.start > room;
  found.tokens = found.is_cut ? room : end - found.start;
  return found;
}

int64_t etude_corpus_row_length(const etude_corpus *corpus, int64_t row) {
  return find(corpus, row).tokens + surplus(corpus);
}

void etude_corpus_count_cut(const etude_corpus *corpus, int64_t *cut, int64_t *without_target) {
  *cut = *without_target = 0;
  for (int64_t row = 0; !corpus->packed && row < corpus->count; row++) {
    const stretch found = find(corpus, row);
    *cut += found.is_cut;
    *without_target += corpus->file->documents[found.document].boundary >= found.tokens;
  }
}

static void read_next_tokens(const etude_corpus *corpus, stretch found, const etude_row *out) {
  const etude_token_file *file = corpus->file;
  int64_t *target = out->target;
  int64_t document = etude_document_at(file, found.start);
  for (int64_t i = 0; i + 1 < found.tokens; i++) {
    const int64_t next = found.start + i + 1;
    while (file->documents[document].end <= next) document++;
    const int64_t place = next - etude_document_start(file, document);
    out->input[i] = etude_token_at(file, next - 1);
    if (place >= file->documents[document].boundary) target[i] = etude_token_at(file, next);
  }
}

static void read_masked(const etude_corpus *corpus, stretch found, uint64_t key,
                        const etude_row *out) {
  const etude_tokenizer_facts *facts = etude_tokenizer_describe(corpus->tokenizer);
  const brackets ends = brackets_of(corpus);
  int64_t *target = out->target;
  int64_t at = 0;
  if (ends.opening != ETUDE_NO_TOKEN) out->input[at++] = ends.opening;
  for (int64_t i = 0; i < found.tokens; i++, at++) {
    const int64_t id = etude_token_at(corpus->file, found.start + i);
    const uint64_t draw = etude_hash(key, (uint64_t)i);
    out->input[at] = id;
    if (etude_bits_to_uniform(draw) >= corpus->mask_probability ||
        etude_tokenizer_is_special(corpus->tokenizer, id))
      continue;
    target[at] = id;
    const float fate = etude_bits_to_uniform(etude_hash(draw, 0));
    if (fate < HIDDEN_SHARE)
      out->input[at] = facts->mask_id;
    else if (fate < HIDDEN_OR_REPLACED_SHARE)
      out->input[at] = (int64_t)etude_bits_below(etude_hash(draw, 1), (uint64_t)facts->vocab_size);
  }
  if (ends.closing != ETUDE_NO_TOKEN) out->input[at] = ends.closing;
}

static etude_status read_labelled(const etude_corpus *corpus, etude_error *error, stretch found,
                                  const etude_row *out) {
  const etude_document *document = &corpus->file->documents[found.document];
  for (int64_t i = 0; i < corpus->length; i++) {
    if (i < found.tokens) out->input[i] = etude_token_at(corpus->file, found.start + i);
    if (out->token_type_ids) out->token_type_ids[i] = i >= document->boundary && i < found.tokens;
  }
  if (corpus->task == ETUDE_TASK_SCORE)
    *(float *)out->target = document->label;
  else if (document->label >= 0 && document->label < (float)corpus->class_count)
    *(int64_t *)out->target = corpus->classes[(size_t)document->label];
  else
    return etude_fail(error, ETUDE_ERR_DATA, "its label has no class");
  return ETUDE_OK;
}

etude_status etude_corpus_read(const etude_corpus *corpus, etude_error *error, int64_t row,
                               uint64_t key, const etude_row *out) {
  const etude_tokenizer_facts *facts = etude_tokenizer_describe(corpus->tokenizer);
  const stretch found = find(corpus, row);
  const int64_t filled = found.tokens + surplus(corpus);
  for (int64_t i = 0; i < corpus->length; i++) {
    out->input[i] = facts->pad_id == ETUDE_NO_TOKEN ? 0 : facts->pad_id;
    if (out->attention_mask) out->attention_mask[i] = i < filled;
  }
  if (corpus->task == ETUDE_TASK_CLASSIFY || corpus->task == ETUDE_TASK_SCORE)
    return read_labelled(corpus, error, found, out);

  for (int64_t i = 0; i < corpus->length; i++) ((int64_t *)out->target)[i] = ETUDE_IGNORED_TARGET;
  if (corpus->task == ETUDE_TASK_MASKED)
    read_masked(corpus, found, key, out);
  else
    read_next_tokens(corpus, found, out);
  return ETUDE_OK;
}

int64_t etude_padded_length(int64_t longest, int64_t most) {
  int64_t step = SHORTEST_STEP;
  while (longest > step * STEPS_BELOW) step *= 2;
  const int64_t length = longest > step ? (longest + step - 1) / step * step : step;
  return length < most ? length : most;
}
