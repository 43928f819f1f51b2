#include "text/decoder.h"

#include "text/characters.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_ACCENTED_RUN = 3 };

typedef struct block {
  const unsigned char *at, *end;
  char *out;
} block;

static const struct {
  const char *magic, *what;
  size_t bytes;
} other_formats[] = {
    {"PK\3\4", "a workbook (.xlsx, .ods), a document or another ZIP archive", 4},
    {"\xD0\xCF\x11\xE0", "an Excel workbook (.xls) or another Office document", 4},
    {"%PDF-", "a PDF document", 5},
    {"PAR1\x15", "a Parquet table", 5},
    {"\xFF\xFE\0\0", "in UTF-32", 4},
    {"\0\0\xFE\xFF", "in UTF-32", 4},
};

static const struct {
  const char *mark;
  etude_encoding encoding;
} byte_order_marks[] = {
    {"\xEF\xBB\xBF", ETUDE_ENCODING_UTF8},
    {"\xFF\xFE", ETUDE_ENCODING_UTF16_LE},
    {"\xFE\xFF", ETUDE_ENCODING_UTF16_BE},
};

/* Bytes 0x80 to 0x9F, with 0 for those that mean nothing. The others are their own code points. */
static const uint16_t windows_1252[32] = {
    0x20AC, 0,      0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
    0x2039, 0x0152, 0,      0x017D, 0,      0,      0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
    0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0,      0x017E, 0x0178,
};

static etude_status refuse(const etude_text_decoder *decoder, const char *reason) {
  return etude_fail(decoder->error, ETUDE_ERR_DATA, "%s: line %" PRId64 " %s", decoder->path,
                    decoder->line, reason);
}

static etude_status refuse_mixture(const etude_text_decoder *decoder) {
  return etude_fail(decoder->error, ETUDE_ERR_DATA,
                    "%s: the file mixes encodings: line %" PRId64 " is not in %s, as line %" PRId64
                    " is; save all of it as UTF-8, or set the option encoding",
                    decoder->path, decoder->line, etude_encoding_names[decoder->encoding],
                    decoder->guessed_at);
}

static bool starts_with(const block *in, const char *prefix, size_t bytes) {
  return (size_t)(in->end - in->at) >= bytes && memcmp(in->at, prefix, bytes) == 0;
}

/* Digits, spaces and line ends have a zero byte in UTF-16, always on the same side. */
static etude_encoding encoding_by_zeros(const block *in) {
  const size_t bytes = (size_t)(in->end - in->at);
  size_t zeros[2] = {0};
  for (size_t i = 0; i < bytes; i++) zeros[i % 2] += in->at[i] == 0;
  if (zeros[1] > bytes / 16 && zeros[1] > 4 * zeros[0]) return ETUDE_ENCODING_UTF16_LE;
  if (zeros[0] > bytes / 16 && zeros[0] > 4 * zeros[1]) return ETUDE_ENCODING_UTF16_BE;
  return ETUDE_ENCODING_AUTO;
}

static etude_status start(etude_text_decoder *decoder, block *in) {
  decoder->started = true;
  for (size_t i = 0; i < ETUDE_COUNT_OF(other_formats); i++)
    if (starts_with(in, other_formats[i].magic, other_formats[i].bytes))
      return etude_fail(decoder->error, ETUDE_ERR_DATA,
                        "%s: the file is %s; save it as CSV or plain text, in UTF-8", decoder->path,
                        other_formats[i].what);

  for (size_t i = 0; i < ETUDE_COUNT_OF(byte_order_marks); i++) {
    const size_t bytes = strlen(byte_order_marks[i].mark);
    const etude_encoding marked = byte_order_marks[i].encoding;
    if (!starts_with(in, byte_order_marks[i].mark, bytes)) continue;
    if (decoder->encoding && decoder->encoding != marked)
      return etude_fail(decoder->error, ETUDE_ERR_DATA,
                        "%s: the option encoding is %s, but the file's first bytes say %s",
                        decoder->path, etude_encoding_names[decoder->encoding],
                        etude_encoding_names[marked]);
    decoder->encoding = marked;
    in->at += bytes;
    return ETUDE_OK;
  }
  if (!decoder->encoding && memchr(in->at, 0, (size_t)(in->end - in->at)))
    decoder->encoding = encoding_by_zeros(in);
  return ETUDE_OK;
}

static etude_status put(etude_text_decoder *decoder, block *in, uint32_t code) {
  const bool ends_crlf = decoder->after_cr && code == '\n';
  decoder->after_cr = code == '\r';
  if (ends_crlf) return ETUDE_OK;
  if (code == 0)
    return refuse(decoder, "holds a zero byte, so this is binary data and not text; if it is "
                           "UTF-16, set the option encoding");
  if (code == '\r' || code == '\n') {
    decoder->line++;
    *in->out++ = '\n';
    return ETUDE_OK;
  }
  static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
  int rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *in->out++ = (char)(leads[rest] | code >> 6 * rest);
  while (rest-- > 0) *in->out++ = (char)(0x80 | (code >> 6 * rest & 0x3F));
  return ETUDE_OK;
}

/* The length of the character of several bytes at `at`, or 0 if there is no valid one. */
static size_t utf8_length(const unsigned char *at, const unsigned char *end) {
  if (at >= end || *at < 0x80) return 0;
  const etude_character found =
      etude_character_at((etude_span){(const char *)at, (size_t)(end - at)}, 0);
  return found.code < 0 ? 0 : found.bytes;
}

/* A sharp s before a closing quote is valid UTF-8 by chance. These forms are not by chance. */
static bool is_surely_utf8(const block *in) {
  const size_t length = utf8_length(in->at, in->end);
  const unsigned char lead = *in->at;
  const bool common = lead <= 0xC5 || lead == 0xE2 || lead == 0xF0;
  return length && (common || utf8_length(in->at + length, in->end));
}

static etude_status step_windows_1252(etude_text_decoder *decoder, block *in) {
  if (decoder->guessed_at && is_surely_utf8(in)) return refuse_mixture(decoder);
  const unsigned char byte = *in->at++;
  const uint32_t code = byte < 0xA0 ? windows_1252[byte - 0x80] : byte;
  decoder->accented_run = decoder->guessed_at && byte >= 0xC0 ? decoder->accented_run + 1 : 0;
  if (!code || decoder->accented_run > LONGEST_ACCENTED_RUN)
    return refuse(decoder,
                  "is not UTF-8, and makes no sense as Windows-1252; the file is binary "
                  "or in another encoding, so save it as UTF-8, or set the option encoding");
  return put(decoder, in, code);
}

static etude_status step_8_bit(etude_text_decoder *decoder, block *in) {
  if (*in->at < 0x80) {
    decoder->accented_run = 0;
    return put(decoder, in, *in->at++);
  }
  const size_t length = utf8_length(in->at, in->end);
  if (!decoder->encoding) {
    decoder->encoding = length ? ETUDE_ENCODING_UTF8 : ETUDE_ENCODING_WINDOWS_1252;
    decoder->guessed_at = decoder->line;
  }
  if (decoder->encoding == ETUDE_ENCODING_WINDOWS_1252) return step_windows_1252(decoder, in);
  if (!length)
    return decoder->guessed_at ? refuse_mixture(decoder) : refuse(decoder, "is not valid UTF-8");
  decoder->after_cr = false;
  for (size_t i = 0; i < length; i++) *in->out++ = (char)*in->at++;
  return ETUDE_OK;
}

static bool take_unit(const etude_text_decoder *decoder, block *in, uint32_t *unit) {
  if (in->end - in->at < 2) return false;
  const bool little = decoder->encoding == ETUDE_ENCODING_UTF16_LE;
  *unit = (uint32_t)in->at[little] << 8 | in->at[!little];
  in->at += 2;
  return true;
}

static etude_status step_utf16(etude_text_decoder *decoder, block *in) {
  uint32_t first = 0;
  uint32_t second = 0;
  if (!take_unit(decoder, in, &first))
    return refuse(decoder, "ends within a UTF-16 character, so the file is truncated");
  if (first < 0xD800 || first > 0xDFFF) return put(decoder, in, first);
  if (first > 0xDBFF || !take_unit(decoder, in, &second) || second < 0xDC00 || second > 0xDFFF)
    return refuse(decoder, "is not valid UTF-16");
  return put(decoder, in, 0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00));
}

/* Copies eight bytes at a time while none is above 127 or as low as a line end. */
static void copy_plain_ascii(etude_text_decoder *decoder, block *in) {
  const uint64_t ones = 0x0101010101010101;
  const unsigned char *at = in->at;
  for (uint64_t word = 0; in->end - at > (ptrdiff_t)sizeof word; at += sizeof word) {
    memcpy(&word, at, sizeof word);
    if ((word | (word - ones * ('\r' + 1))) & ones * 0x80) break;
  }
  while (in->end - at > 1 && *at > '\r' && *at < 0x80) at++;
  if (at == in->at) return;
  memcpy(in->out, in->at, (size_t)(at - in->at));
  in->out += at - in->at;
  in->at = at;
  decoder->after_cr = false;
  decoder->accented_run = 0;
}

etude_status etude_decode(etude_text_decoder *decoder, const unsigned char *raw, size_t bytes,
                          bool last, char *out, size_t *used, size_t *written) {
  block in = {raw, raw + bytes, out};
  if (!decoder->started) ETUDE_TRY(start(decoder, &in));
  const bool wide =
      decoder->encoding == ETUDE_ENCODING_UTF16_LE || decoder->encoding == ETUDE_ENCODING_UTF16_BE;
  const ptrdiff_t kept = last ? 0 : ETUDE_DECODER_LOOKAHEAD;
  while (in.end - in.at > kept) {
    if (!wide) copy_plain_ascii(decoder, &in);
    if (in.end - in.at <= kept) break;
    ETUDE_TRY(wide ? step_utf16(decoder, &in) : step_8_bit(decoder, &in));
  }
  *used = (size_t)(in.at - raw);
  *written = (size_t)(in.out - out);
  return ETUDE_OK;
}
