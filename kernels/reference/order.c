/* Kernels whose result depends on the order along a row. Every back end on the host uses these. */
#include "reference/kernel.h"

#include <math.h>

enum { WORD_BITS = 64, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, FEW_WORDS = 48 };

static void sort_by_insertion(uint64_t *words, size_t count) {
  for (size_t i = 1; i < count; i++) {
    const uint64_t word = words[i];
    size_t place = i;
    for (; place > 0 && words[place - 1] > word; place--) words[place] = words[place - 1];
    words[place] = word;
  }
}

static size_t digit_of(uint64_t word, int shift) {
  return word >> shift & (DIGITS - 1);
}

/* Groups the words by one digit, in place, and says where each group ends. */
static void distribute(uint64_t *words, size_t count, int shift, size_t ends[DIGITS]) {
  size_t next[DIGITS] = {0};
  for (size_t i = 0; i < count; i++) next[digit_of(words[i], shift)]++;
  for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++]) {
    ends[digit] = start + next[digit];
    next[digit] = start;
  }
  for (size_t digit = 0; digit < DIGITS; digit++)
    while (next[digit] < ends[digit]) {
      const uint64_t word = words[next[digit]];
      const size_t home = next[digit_of(word, shift)]++;
      if (digit_of(word, shift) == digit) continue;
      words[next[digit]] = words[home];
      words[home] = word;
    }
}

/* A radix sort from the top digit down, which needs no memory and has no bad inputs. */
// NOLINTNEXTLINE(misc-no-recursion): at most one level for each of the eight digits
static void sort_words(uint64_t *words, size_t count, int unsorted_bits) {
  if (count <= FEW_WORDS || unsorted_bits == 0) {
    sort_by_insertion(words, count);
    return;
  }
  size_t ends[DIGITS];
  distribute(words, count, unsorted_bits - DIGIT_BITS, ends);
  for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++])
    if (ends[digit] - start > 1)
      sort_words(words + start, ends[digit] - start, unsorted_bits - DIGIT_BITS);
}

/* A number that rises as the element does. */
static uint64_t rank_of(const tensor *x, int64_t offset) {
  const uint64_t sign = UINT64_C(1) << (WORD_BITS - 1);
  if (!is_float(x)) return (uint64_t)load_integer(x, offset) ^ sign;
  const etude_scalar value = {.real = load(x, offset)};
  if (isnan(value.real)) return UINT64_MAX;
  if (value.real == 0) return sign; /* both zeros */
  return value.bits & sign ? ~value.bits : value.bits | sign;
}

/* Each word holds the top of an element's rank above its position, so equals keep their order.
 * Words whose tops agree are sorted again by the rest of the rank. */
static void sort_row(uint64_t *words, const tensor *x, int64_t start, uint64_t reversal) {
  const size_t count = (size_t)x->layout.shape[1];
  int position_bits = 1;
  while (count >> position_bits) position_bits++;
  const uint64_t positions = (UINT64_C(1) << position_bits) - 1;

  for (size_t i = 0; i < count; i++)
    words[i] = ((rank_of(x, start + (int64_t)i) ^ reversal) & ~positions) | i;
  sort_words(words, count, WORD_BITS);

  for (size_t first = 0, end = 1; first < count; first = end++) {
    while (end < count && (words[end] ^ words[first]) <= positions) end++;
    if (end - first == 1) continue;
    for (size_t i = first; i < end; i++) {
      const uint64_t place = words[i] & positions;
      const uint64_t rank = rank_of(x, start + (int64_t)place) ^ reversal;
      words[i] = rank << (WORD_BITS - position_bits) | place;
    }
    sort_words(words + first, end - first, WORD_BITS);
  }
  for (size_t i = 0; i < count; i++) words[i] &= positions;
}

void etude_reference_argsort(const kernel_call *call) {
  const tensor *x = &call->in[0];
  uint64_t *order = call->out[0].elements;
  const uint64_t reversal = call->attributes.variant ? UINT64_MAX : 0;
  for (int64_t start = 0; start < numel(x); start += x->layout.shape[1])
    sort_row(order + start, x, start, reversal);
}

static void scan_reals(const tensor *y, const tensor *x, int64_t start, bool product) {
  double total = product ? 1 : 0;
  for (int64_t i = start; i < start + x->layout.shape[1]; i++) {
    total = product ? total * load(x, i) : total + load(x, i);
    store(y, i, total);
  }
}

static void scan_integers(const tensor *y, const tensor *x, int64_t start, bool product) {
  int64_t total = product ? 1 : 0;
  for (int64_t i = start; i < start + x->layout.shape[1]; i++) {
    const int64_t value = load_integer(x, i);
    total = product ? wrapping_multiply(total, value) : wrapping_add(total, value);
    store_integer(y, i, total);
  }
}

void etude_reference_scan(const kernel_call *call) {
  const tensor *x = &call->in[0];
  for (int64_t start = 0; start < numel(x); start += x->layout.shape[1]) {
    if (is_float(x))
      scan_reals(&call->out[0], x, start, call->attributes.variant);
    else
      scan_integers(&call->out[0], x, start, call->attributes.variant);
  }
}
