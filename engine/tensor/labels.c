#include "tensor/labels.h"

#include "tensor/context.h"

#include <stdio.h>
#include <string.h>

/* A program that generates code without end must not grow the table without end. */
enum { MAX_LABELS = 1 << 15, PLACE_BYTES = 256 };

int32_t etude_label_of(etude_context *ctx, const char *text) {
  etude_labels *labels = &ctx->labels;
  const uint64_t hash = etude_hash_text(text);
  for (size_t i = labels->count; i > 0; i--) {
    const etude_label *label = &labels->items[i - 1];
    if (label->hash == hash && strcmp(label->text, text) == 0) return (int32_t)i;
  }

  if (labels->count == MAX_LABELS || !ETUDE_RESERVE(&ctx->allocator, labels, 1)) return 0;
  const size_t bytes = strlen(text) + 1;
  char *copy = etude_allocate(&ctx->allocator, bytes, 1);
  if (!copy) return 0;
  memcpy(copy, text, bytes);
  labels->items[labels->count++] = (etude_label){hash, copy};
  return (int32_t)labels->count;
}

int32_t etude_label_here(etude_context *ctx, const char *what) {
  char place[PLACE_BYTES] = "";
  if (ctx->locator.write) ctx->locator.write(ctx->locator.user, place, sizeof place);
  if (!place[0]) return etude_label_of(ctx, what);

  char text[2 * PLACE_BYTES];
  (void)snprintf(text, sizeof text, "%s at %s", what, place);
  return etude_label_of(ctx, text);
}

const char *etude_label_text(const etude_context *ctx, int64_t label) {
  if (label < 1 || (size_t)label > ctx->labels.count) return "(unknown)";
  return ctx->labels.items[label - 1].text;
}

void etude_labels_close(etude_context *ctx) {
  for (size_t i = 0; i < ctx->labels.count; i++)
    etude_free(&ctx->allocator, ctx->labels.items[i].text);
  etude_free(&ctx->allocator, ctx->labels.items);
}
