/* The regular expressions of a tokenizer.json, run by PCRE2. */
#include "text/characters.h"
#include "tokenizer/unicode.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdalign.h>

enum { MOST_SOURCE_BYTES = 1 << 16, MOST_HEAP_KB = 256 << 10 };

struct etude_pattern {
  const etude_allocator *allocator;
  pcre2_general_context *memory;
  pcre2_match_context *limits;
  pcre2_code *code;
};

struct etude_matcher {
  const etude_pattern *pattern;
  pcre2_match_data *match;
};

static void *allocate(PCRE2_SIZE bytes, void *allocator) {
  return etude_allocate_aligned(allocator, bytes, alignof(max_align_t));
}

static void release(void *memory, void *allocator) {
  etude_free(allocator, memory);
}

static etude_status out_of_memory(etude_error *error) {
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a tokenizer's pattern");
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

/* The length of a construct at `at` that the two engines read differently, or 0. */
static int foreign_bytes(const char *at, bool in_class) {
  if (at[0] == '\\') return etude_is_ascii_letter(at[1]) && !strchr("AdDfnrtxzpPsS", at[1]) ? 2 : 0;
  if (in_class) return at[0] == '[' ? 1 : starts_with(at, "&&") ? 2 : 0;
  if (starts_with(at, "}+") || starts_with(at, "{,") || starts_with(at, "(*")) return 2;
  if (!starts_with(at, "(?")) return 0;
  return (at[2] && strchr(":=!<>", at[2])) || starts_with(at, "(?i:") ? 0 : 3;
}

/* `source` ends in a zero byte. */
static etude_status translate(const etude_allocator *allocator, etude_error *error,
                              const char *source, etude_byte_list *out) {
  bool in_class = false;
  for (const char *at = source; *at;) {
    const int foreign = foreign_bytes(at, in_class);
    if (foreign)
      return etude_fail(error, ETUDE_ERR_DATA, "'%.*s' in a pattern is not supported", foreign, at);

    etude_span part = {at, at[0] == '\\' && at[1] ? 2 : 1};
    const char *inserted = "";
    if (starts_with(at, "\\s") || starts_with(at, "\\S")) {
      part.text = at[1] == 's' ? "\\p" : "\\P";
      inserted = "{White_Space}"; /* PCRE2's \s also takes U+180E */
    } else if ((starts_with(at, "\\p{") || starts_with(at, "\\P{")) && strchr(at, '}')) {
      const size_t name_bytes = strcspn(at + 3, "}");
      /* A bare script name would take in the script's extensions too. */
      const etude_span opening = {at[1] == 'p' ? "\\p{sc:" : "\\P{sc:", name_bytes > 2 ? 6 : 3};
      if (!etude_append_bytes(allocator, out, opening)) return out_of_memory(error);
      at += 3;
      part = (etude_span){at, name_bytes + 1};
    } else if (*at == '[' || *at == ']') {
      in_class = *at == '[';
    }
    if (!etude_append_bytes(allocator, out, part) ||
        !etude_append_bytes(allocator, out, (etude_span){inserted, strlen(inserted)}))
      return out_of_memory(error);
    at += part.bytes;
  }
  return ETUDE_OK;
}

static etude_status explain(etude_error *error, const char *what, int problem) {
  if (problem == PCRE2_ERROR_NOMEMORY || problem == PCRE2_ERROR_HEAP_FAILED)
    return out_of_memory(error);
  PCRE2_UCHAR reason[256] = {0};
  (void)pcre2_get_error_message(problem, reason, sizeof reason);
  return etude_fail(error, ETUDE_ERR_DATA, "%s: %s", what, (const char *)reason);
}

static etude_status compile(etude_pattern *pattern, etude_error *error, etude_span source) {
  pattern->memory = pcre2_general_context_create(allocate, release, (void *)pattern->allocator);
  if (!pattern->memory) return out_of_memory(error);
  pattern->limits = pcre2_match_context_create(pattern->memory);
  if (!pattern->limits) return out_of_memory(error);
  (void)pcre2_set_heap_limit(pattern->limits, MOST_HEAP_KB);

  pcre2_compile_context *context = pcre2_compile_context_create(pattern->memory);
  if (!context) return out_of_memory(error);
  (void)pcre2_set_newline(context, PCRE2_NEWLINE_LF);
  int problem = 0;
  PCRE2_SIZE offset = 0;
  pattern->code =
      pcre2_compile((PCRE2_SPTR)source.text, source.bytes, PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE,
                    &problem, &offset, context);
  pcre2_compile_context_free(context);
  if (!pattern->code) return explain(error, "a pattern is not supported", problem);
  (void)pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE); /* or else it is interpreted */
  return ETUDE_OK;
}

etude_status etude_pattern_open(const etude_allocator *allocator, etude_error *error,
                                const char *source, etude_pattern **out) {
  if (strlen(source) > MOST_SOURCE_BYTES)
    return etude_fail(error, ETUDE_ERR_DATA, "a pattern is over the limit of %d bytes",
                      MOST_SOURCE_BYTES);
  etude_pattern *pattern = etude_allocate(allocator, 1, sizeof *pattern);
  if (!pattern) return out_of_memory(error);
  pattern->allocator = allocator;

  etude_byte_list translated = {0};
  etude_status status = translate(allocator, error, source, &translated);
  if (!status) status = compile(pattern, error, etude_bytes_span(&translated));
  etude_free(allocator, translated.items);
  if (status)
    etude_pattern_close(pattern);
  else
    *out = pattern;
  return status;
}

void etude_pattern_close(etude_pattern *pattern) {
  if (!pattern) return;
  pcre2_code_free(pattern->code);
  pcre2_match_context_free(pattern->limits);
  pcre2_general_context_free(pattern->memory);
  etude_free(pattern->allocator, pattern);
}

etude_status etude_matcher_open(const etude_pattern *pattern, etude_error *error,
                                etude_matcher **out) {
  etude_matcher *matcher = etude_allocate(pattern->allocator, 1, sizeof *matcher);
  if (!matcher) return out_of_memory(error);
  *matcher = (etude_matcher){pattern, pcre2_match_data_create(1, pattern->memory)};
  if (!matcher->match) {
    etude_matcher_close(matcher);
    return out_of_memory(error);
  }
  *out = matcher;
  return ETUDE_OK;
}

void etude_matcher_close(etude_matcher *matcher) {
  if (!matcher) return;
  pcre2_match_data_free(matcher->match);
  etude_free(matcher->pattern->allocator, matcher);
}

static int find(etude_matcher *matcher, etude_span text, size_t from, uint32_t options) {
  return pcre2_match(matcher->pattern->code, (PCRE2_SPTR)text.text, text.bytes, from,
                     options | PCRE2_NO_UTF_CHECK, matcher->match, matcher->pattern->limits);
}

static etude_status give(const etude_word_sink *sink, etude_span text, size_t from, size_t to) {
  return from < to ? sink->take(sink->user, etude_span_between(text, from, to)) : ETUDE_OK;
}

static etude_status split_valid(etude_matcher *matcher, bool keeps_gaps, etude_span text,
                                const etude_word_sink *sink) {
  const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(matcher->match);
  size_t done = 0;
  for (size_t from = 0; from < text.bytes;) {
    int found = find(matcher, text, from, 0);
    if (found == PCRE2_ERROR_JIT_STACKLIMIT) found = find(matcher, text, from, PCRE2_NO_JIT);
    if (found == PCRE2_ERROR_NOMATCH) break;
    if (found < 0) return explain(sink->error, "the tokenizer's pattern gave up on a text", found);
    if (keeps_gaps) ETUDE_TRY(give(sink, text, done, bounds[0]));
    ETUDE_TRY(give(sink, text, bounds[0], bounds[1]));
    from = done = bounds[1];
    if (bounds[0] == from && from < text.bytes) from += etude_character_at(text, from).bytes;
  }
  return keeps_gaps ? give(sink, text, done, text.bytes) : ETUDE_OK;
}

static size_t skip_while(etude_span text, size_t at, bool is_valid) {
  while (at < text.bytes) {
    const etude_character next = etude_character_at(text, at);
    if ((next.code >= 0) != is_valid) break;
    at += next.bytes;
  }
  return at;
}

etude_status etude_split_by_pattern(etude_matcher *matcher, bool keeps_gaps, etude_span text,
                                    const etude_word_sink *sink) {
  for (size_t at = 0; at < text.bytes;) {
    const size_t bad = skip_while(text, at, true);
    ETUDE_TRY(split_valid(matcher, keeps_gaps, etude_span_between(text, at, bad), sink));
    at = skip_while(text, bad, false);
    ETUDE_TRY(give(sink, text, bad, at));
  }
  return ETUDE_OK;
}
