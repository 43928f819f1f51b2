/* Printable ASCII is copied. The rest goes, a stretch at a time, through a list of code points. */
#include "text/characters.h"
#include "tokenizer/categories.h"
#include "tokenizer/unicode.h"

#include <stdlib.h>
#include <utf8proc.h>

enum {
  MOST_DECOMPOSED = 8, /* canonical decompositions have at most four parts */
  REPLACEMENT = 0xFFFD,
  DOTTED_CAPITAL_I = 0x130, /* the one letter whose lower case is two */
  DOT_ABOVE = 0x307,
  CODE_BITS = 21,
  CLASS_SHIFT = 56,
};

etude_status etude_unicode_require(etude_error *error) {
  (void)error;
  return ETUDE_OK;
}

static bool is_plain(char byte) {
  return byte >= ' ' && byte <= '~';
}

static bool gather(const etude_allocator *allocator, etude_normalizer *self, int32_t code) {
  if (self->steps & ETUDE_CLEAN) {
    if (code < 0 || code == REPLACEMENT || etude_is_control(code)) return true;
    if (etude_is_white_space(code)) code = ' ';
  }
  if (!ETUDE_RESERVE(allocator, &self->codes, MOST_DECOMPOSED + 2)) return false;
  int32_t *out = self->codes.items + self->codes.count;
  const bool is_spaced = (self->steps & ETUDE_SPACE_CJK) && etude_is_ideograph(code);
  if (is_spaced) *out++ = ' ';
  if (self->steps & (ETUDE_STRIP_ACCENTS | ETUDE_COMPOSE))
    out += utf8proc_decompose_char(code, out, MOST_DECOMPOSED, UTF8PROC_DECOMPOSE, NULL);
  else
    *out++ = code;
  if (is_spaced) *out++ = ' ';
  self->codes.count = (size_t)(out - self->codes.items);
  return true;
}

static int compare_marks(const void *a, const void *b) {
  const uint64_t left = *(const uint64_t *)a;
  const uint64_t right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

/* Sorts each run of marks by combining class. utf8proc's own sort takes quadratic time. */
static bool order_marks(const etude_allocator *allocator, etude_normalizer *self) {
  int32_t *codes = self->codes.items;
  for (size_t start = 0; start < self->codes.count; start += self->marks.count + 1) {
    self->marks.count = 0;
    for (size_t at = start; at < self->codes.count; at++) {
      const uint64_t class = (uint64_t)utf8proc_get_property(codes[at])->combining_class;
      if (!class) break;
      if (!ETUDE_RESERVE(allocator, &self->marks, 1)) return false;
      self->marks.items[self->marks.count++] =
          class << CLASS_SHIFT | (uint64_t)at << CODE_BITS | (uint64_t)codes[at];
    }
    if (self->marks.count < 2) continue;
    qsort(self->marks.items, self->marks.count, sizeof *self->marks.items, compare_marks);
    for (size_t i = 0; i < self->marks.count; i++)
      codes[start + i] = (int32_t)(self->marks.items[i] & ((1U << CODE_BITS) - 1));
  }
  return true;
}

static void write_code(etude_byte_list *text, int32_t code) {
  text->count += (size_t)utf8proc_encode_char(code, (uint8_t *)text->items + text->count);
}

/* Moves the gathered codes to the result. */
static bool flush(const etude_allocator *allocator, etude_normalizer *self) {
  if (!self->codes.count) return true;
  if ((self->steps & (ETUDE_STRIP_ACCENTS | ETUDE_COMPOSE)) && !order_marks(allocator, self))
    return false;
  if (self->steps & ETUDE_COMPOSE)
    self->codes.count = (size_t)utf8proc_normalize_utf32(
        self->codes.items, (utf8proc_ssize_t)self->codes.count, UTF8PROC_COMPOSE | UTF8PROC_STABLE);

  if (!ETUDE_RESERVE(allocator, &self->text, 4 * self->codes.count)) return false;
  const bool lowers = self->steps & ETUDE_LOWERCASE;
  for (size_t i = 0; i < self->codes.count; i++) {
    const int32_t code = self->codes.items[i];
    if ((self->steps & ETUDE_STRIP_ACCENTS) && etude_is_accent(code)) continue;
    write_code(&self->text, lowers ? utf8proc_tolower(code) : code);
    if (lowers && code == DOTTED_CAPITAL_I) write_code(&self->text, DOT_ABOVE);
  }
  self->codes.count = 0;
  return true;
}

static bool copy_plain(const etude_allocator *allocator, etude_normalizer *self, etude_span plain) {
  if (!etude_append_bytes(allocator, &self->text, plain)) return false;
  if (!(self->steps & ETUDE_LOWERCASE) || !plain.bytes) return true;
  char *copy = self->text.items + self->text.count - plain.bytes;
  for (size_t i = 0; i < plain.bytes; i++)
    copy[i] = (char)(copy[i] >= 'A' && copy[i] <= 'Z' ? copy[i] | 0x20 : copy[i]);
  return true;
}

static bool normalize(const etude_allocator *allocator, etude_normalizer *self, etude_span text) {
  for (size_t at = 0; at < text.bytes;) {
    size_t end = at;
    while (end < text.bytes && is_plain(text.text[end])) end++;
    if (end > at && end < text.bytes) end--; /* it may combine with what follows */
    if (!copy_plain(allocator, self, etude_span_between(text, at, end))) return false;

    for (at = end; at < text.bytes && (at == end || !is_plain(text.text[at]));) {
      const etude_character next = etude_character_at(text, at);
      if (next.code >= 0 || (self->steps & ETUDE_CLEAN)) {
        if (!gather(allocator, self, next.code)) return false;
      } else {
        const etude_span bad = etude_span_between(text, at, at + next.bytes);
        if (!flush(allocator, self) || !etude_append_bytes(allocator, &self->text, bad))
          return false;
      }
      at += next.bytes;
    }
    if (!flush(allocator, self)) return false;
  }
  return true;
}

etude_status etude_normalize(const etude_allocator *allocator, etude_error *error,
                             etude_normalizer *normalizer, etude_span text) {
  normalizer->text.count = 0;
  normalizer->codes.count = 0;
  if (normalize(allocator, normalizer, text)) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory while normalising a text");
}
