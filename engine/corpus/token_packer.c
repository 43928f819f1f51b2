#include "corpus/token_packer.h"

#include "base/threads.h"

#include <string.h>

enum { SHARE_BYTES = 64 << 10, SHARES_FOR_EACH_THREAD = 8 };

/* Text whose ids do not depend on what is on either side of it. */
typedef struct passage {
  size_t end; /* it starts where the one before it ends */
  bool ends_document;
  size_t id_count;
} passage;

/* Neighbouring passages, for one thread. */
typedef struct share {
  size_t end;
  ETUDE_LIST(int32_t) ids;
} share;

typedef struct worker {
  etude_encoder *encoder;
  etude_status status;
  etude_error error;
} worker;

struct etude_token_packer {
  const etude_allocator *allocator;
  etude_error *error;
  etude_packing_options options;
  etude_threads *threads;
  etude_byte_list text, packed;
  ETUDE_LIST(passage) passages;
  ETUDE_LIST(share) shares; /* those beyond the count keep their memory */
  size_t uncuttable_bytes;  /* what was left after the last look for a cut */
  bool document_has_ids;
  worker workers[];
};

static etude_status out_of_memory(etude_error *error) {
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory to tokenize");
}

etude_status etude_token_packer_open(const etude_allocator *allocator, etude_error *error,
                                     const etude_packing_options *options,
                                     etude_token_packer **out) {
  etude_token_packer *self =
      etude_allocate(allocator, 1, sizeof *self + (size_t)options->threads * sizeof(worker));
  if (!self) return out_of_memory(error);
  self->allocator = allocator;
  self->error = error;
  self->options = *options;
  etude_status status = etude_threads_open(allocator, error, options->threads, &self->threads);
  for (int i = 0; i < options->threads && !status; i++)
    status = etude_encoder_open(options->tokenizer, error, &self->workers[i].encoder);
  if (status)
    etude_token_packer_close(self);
  else
    *out = self;
  return status;
}

static size_t start_of(const etude_token_packer *self, size_t passage_number) {
  return passage_number ? self->passages.items[passage_number - 1].end : 0;
}

static void encode_share(void *job, int64_t index, int worker_number) {
  etude_token_packer *self = job;
  worker *own = &self->workers[worker_number];
  share *work = &self->shares.items[index];
  work->ids.count = 0;
  for (size_t i = index ? work[-1].end : 0; i < work->end && !own->status; i++) {
    passage *text = &self->passages.items[i];
    const size_t start = start_of(self, i);
    if (start == text->end) continue;
    const etude_encode_request request = {.text = {self->text.items + start, text->end - start},
                                          .bare = true};
    etude_tokens tokens = {0};
    own->status = etude_encode(own->encoder, &own->error, &request, &tokens);
    if (!own->status && !ETUDE_RESERVE(self->allocator, &work->ids, tokens.count))
      own->status = out_of_memory(&own->error);
    if (own->status || !tokens.count) continue;
    memcpy(work->ids.items + work->ids.count, tokens.ids, tokens.count * sizeof *tokens.ids);
    work->ids.count += tokens.count;
    text->id_count = tokens.count;
  }
}

static bool divide(etude_token_packer *self) {
  self->shares.count = 0;
  for (size_t i = 0, start = 0; i < self->passages.count; i++) {
    const size_t end = self->passages.items[i].end;
    if (end - start < SHARE_BYTES && i + 1 < self->passages.count) continue;
    if (!ETUDE_RESERVE(self->allocator, &self->shares, 1)) return false;
    self->shares.items[self->shares.count++].end = i + 1;
    start = end;
  }
  return true;
}

/* There is room. The low bytes of an id come first. */
static void put(etude_token_packer *self, int32_t id) {
  memcpy(self->packed.items + self->packed.count, &id, sizeof id);
  self->packed.count += self->options.id_bytes;
}

static bool pack(etude_token_packer *self, const share *work, size_t first) {
  const size_t most_ids = work->ids.count + work->end - first;
  if (!ETUDE_RESERVE(self->allocator, &self->packed, most_ids * sizeof(int32_t))) return false;
  for (size_t i = first, next = 0; i < work->end; i++) {
    const passage *text = &self->passages.items[i];
    for (size_t k = 0; k < text->id_count; k++) put(self, work->ids.items[next++]);
    const bool has_ids = self->document_has_ids || text->id_count;
    if (text->ends_document && has_ids && self->options.end_id != ETUDE_NO_TOKEN)
      put(self, self->options.end_id);
    self->document_has_ids = has_ids && !text->ends_document;
  }
  return true;
}

etude_status etude_token_packer_flush(etude_token_packer *packer) {
  if (!divide(packer)) return out_of_memory(packer->error);
  etude_threads_run(packer->threads, (int64_t)packer->shares.count, encode_share, packer);
  for (const worker *own = packer->workers; own < packer->workers + packer->options.threads; own++)
    if (own->status) return etude_fail(packer->error, own->status, "%s", own->error.message);
  for (size_t i = 0; i < packer->shares.count; i++)
    if (!pack(packer, &packer->shares.items[i], i ? packer->shares.items[i - 1].end : 0))
      return out_of_memory(packer->error);

  etude_drop_bytes(&packer->text, start_of(packer, packer->passages.count));
  packer->passages.count = 0;
  return ETUDE_OK;
}

static etude_status end_passage(etude_token_packer *self, size_t end, bool ends_document) {
  if (!ETUDE_RESERVE(self->allocator, &self->passages, 1)) return out_of_memory(self->error);
  self->passages.items[self->passages.count++] = (passage){end, ends_document, 0};
  self->uncuttable_bytes = self->text.count - end;
  const size_t enough = (size_t)self->options.threads * SHARES_FOR_EACH_THREAD * SHARE_BYTES;
  return end + self->passages.count < enough ? ETUDE_OK : etude_token_packer_flush(self);
}

etude_status etude_token_packer_append(etude_token_packer *packer, etude_span text) {
  if (!text.bytes) return ETUDE_OK;
  const size_t start = start_of(packer, packer->passages.count);
  if (packer->text.count - start + text.bytes > ETUDE_MAX_ENCODED_BYTES)
    return etude_fail(packer->error, ETUDE_ERR_DATA,
                      "a document goes on for %d MiB with no place where this tokenizer can cut "
                      "it; divide it into smaller ones",
                      ETUDE_MAX_ENCODED_BYTES >> 20);
  if (!etude_append_bytes(packer->allocator, &packer->text, text))
    return out_of_memory(packer->error);

  /* Doubling keeps the search linear in a text that has no cuts. */
  const etude_span open = {packer->text.items + start, packer->text.count - start};
  if (open.bytes < SHARE_BYTES + 2 * packer->uncuttable_bytes) return ETUDE_OK;
  return end_passage(packer, start + etude_tokenizer_last_cut(packer->options.tokenizer, open),
                     false);
}

etude_status etude_token_packer_end_document(etude_token_packer *packer) {
  return end_passage(packer, packer->text.count, true);
}

etude_span etude_token_packer_take(etude_token_packer *packer) {
  const etude_span taken = {packer->packed.items, packer->packed.count};
  packer->packed.count = 0;
  return taken;
}

void etude_token_packer_close(etude_token_packer *packer) {
  if (!packer) return;
  const etude_allocator *allocator = packer->allocator;
  etude_threads_close(packer->threads);
  for (int i = 0; i < packer->options.threads; i++) etude_encoder_close(packer->workers[i].encoder);
  for (size_t i = 0; i < packer->shares.capacity; i++)
    etude_free(allocator, packer->shares.items[i].ids.items);
  etude_free(allocator, packer->shares.items);
  etude_free(allocator, packer->passages.items);
  etude_free(allocator, packer->text.items);
  etude_free(allocator, packer->packed.items);
  etude_free(allocator, packer);
}
