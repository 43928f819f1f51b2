#include "mds/value.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

static etude_status damaged(const etude_scratch *scratch, const char *what) {
  return etude_fail(scratch->error, ETUDE_ERR_DATA, "it is not %s", what);
}

static bool is_float(int element) {
  return element % 8 == ETUDE_MDS_FLOAT;
}

static etude_dtype dtype_of(int element) {
  const size_t bytes = etude_mds_element_bytes(element);
  if (!is_float(element)) return element == 8 + ETUDE_MDS_UNSIGNED ? ETUDE_UINT8 : ETUDE_INT64;
  if (bytes == sizeof(double)) return ETUDE_FLOAT64;
  return bytes == sizeof(float) ? ETUDE_FLOAT32 : ETUDE_FLOAT16;
}

/* Inlined with each width, so that an element is loaded without a call. */
static inline void widen_from(int64_t *out, const uint8_t *in, int64_t count, size_t width,
                              bool is_signed) {
  const uint64_t sign = is_signed ? UINT64_C(1) << (8 * width - 1) : 0;
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = 0;
    memcpy(&bits, in + (size_t)i * width, width);
    out[i] = (int64_t)((bits ^ sign) - sign);
  }
}

static void widen(int64_t *out, const uint8_t *in, int64_t count, int element) {
  const bool is_signed = element % 8 == ETUDE_MDS_SIGNED;
  switch (etude_mds_element_bytes(element)) {
  case sizeof(int8_t):
    widen_from(out, in, count, sizeof(int8_t), is_signed);
    break;
  case sizeof(int16_t):
    widen_from(out, in, count, sizeof(int16_t), is_signed);
    break;
  case sizeof(int32_t):
    widen_from(out, in, count, sizeof(int32_t), is_signed);
    break;
  default:
    widen_from(out, in, count, sizeof(int64_t), is_signed);
  }
}

etude_status etude_mds_tensor(etude_scratch *scratch, int element, etude_layout layout,
                              etude_mds_bytes elements, etude_mds_value *out) {
  const size_t count = (size_t)etude_numel(&layout);
  if (elements.ran_out || elements.count != count * etude_mds_element_bytes(element))
    return damaged(scratch, "of the size that its shape needs");
  layout.dtype = dtype_of(element);
  *out = (etude_mds_value){ETUDE_MDS_TENSOR, .bytes = count * etude_dtype_bytes(layout.dtype),
                           .data = elements.data, .layout = layout};
  if (out->bytes == elements.count) return ETUDE_OK;
  int64_t *wide = etude_scratch_take(scratch, out->bytes);
  if (!wide) return ETUDE_ERR_MEMORY;
  widen(wide, elements.data, (int64_t)count, element);
  out->data = wide;
  return ETUDE_OK;
}

static etude_status decode_array(etude_scratch *scratch, etude_mds_encoding array,
                                 etude_mds_bytes cell, etude_mds_value *out) {
  if (!array.element) array.element = (int)etude_mds_take_number(&cell, 1);
  if (!array.rank) {
    const uint64_t header = etude_mds_take_number(&cell, 1);
    array.rank = (int)(header / 4);
    if (array.rank > ETUDE_MDS_MAX_RANK)
      return etude_fail(scratch->error, ETUDE_ERR_DATA, "it has %d axes, and the limit is %d",
                        array.rank, ETUDE_MDS_MAX_RANK);
    uint64_t count = 1;
    for (int axis = 0; axis < array.rank; axis++) {
      const uint64_t size = etude_mds_take_number(&cell, 1U << header % 4);
      if (size < 1 || size > UINT32_MAX / count) return damaged(scratch, "an array with a shape");
      array.shape[axis] = (int64_t)size;
      count *= size;
    }
  }
  if (!etude_mds_is_element(array.element)) return damaged(scratch, "an array of a known type");
  return etude_mds_tensor(scratch, array.element,
                          etude_row_major(ETUDE_UINT8, array.rank, array.shape), cell, out);
}

static void decode_number(int element, etude_mds_bytes cell, etude_mds_value *out) {
  out->kind = is_float(element) ? ETUDE_MDS_REAL : ETUDE_MDS_INTEGER;
  if (is_float(element)) {
    _Alignas(double) char aligned[sizeof(double)];
    memcpy(aligned, cell.data, cell.count);
    out->real = etude_load_real(dtype_of(element), aligned, 0);
  } else {
    widen(&out->integer, cell.data, 1, element);
  }
}

/* An integer beyond 64 bits stays text. */
static etude_status decode_spelt(etude_scratch *scratch, etude_mds_form form, etude_mds_bytes cell,
                                 etude_mds_value *out) {
  char *text = etude_scratch_take(scratch, cell.count + 1), *end = NULL;
  locale_t plain = text ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
  if (!plain) return etude_fail(scratch->error, ETUDE_ERR_MEMORY, "out of memory for a number");
  memcpy(text, cell.data, cell.count);
  text[cell.count] = '\0';
  errno = 0;
  if (form == ETUDE_MDS_FORM_REAL_TEXT) {
    *out = (etude_mds_value){ETUDE_MDS_REAL, .real = strtod_l(text, &end, plain)};
  } else {
    const int64_t integer = strtoll_l(text, &end, 10, plain);
    if (errno != ERANGE) *out = (etude_mds_value){ETUDE_MDS_INTEGER, .integer = integer};
  }
  freelocale(plain);
  return cell.count && end == text + cell.count ? ETUDE_OK : damaged(scratch, "a number");
}

static etude_status decode_list(etude_scratch *scratch, const etude_mds_encoding *encoding,
                                etude_mds_bytes cell, etude_mds_value *out) {
  uint64_t count = 0;
  for (int word = 0; word < encoding->list_words; word++)
    count = etude_mds_take_number(&cell, sizeof(uint32_t));
  etude_mds_bytes lengths = etude_mds_take(&cell, count * sizeof(uint32_t));
  if (cell.ran_out) return damaged(scratch, "a list");
  etude_mds_value *items = etude_scratch_take(scratch, count * sizeof *items);
  if (!items) return ETUDE_ERR_MEMORY;
  for (uint64_t i = 0; i < count; i++) {
    const etude_mds_bytes item =
        etude_mds_take(&cell, etude_mds_take_number(&lengths, sizeof(uint32_t)));
    if (item.ran_out) return damaged(scratch, "a list");
    ETUDE_TRY(etude_mds_decode_image(scratch, encoding->form, item, &items[i]));
  }
  *out = (etude_mds_value){ETUDE_MDS_LIST, .bytes = count * sizeof *items, .data = items};
  return etude_mds_is_used_up(&cell) ? ETUDE_OK : damaged(scratch, "a list");
}

etude_status etude_mds_decode(etude_scratch *scratch, const etude_mds_encoding *encoding,
                              etude_mds_bytes cell, etude_mds_value *out) {
  if (encoding->list_words) return decode_list(scratch, encoding, cell, out);
  out->kind = encoding->form == ETUDE_MDS_FORM_JSON ? ETUDE_MDS_JSON : ETUDE_MDS_STRING;
  out->bytes = cell.count;
  out->data = cell.data;
  switch (encoding->form) {
  case ETUDE_MDS_FORM_NUMBER:
    decode_number(encoding->element, cell, out);
    return ETUDE_OK;
  case ETUDE_MDS_FORM_INTEGER_TEXT:
  case ETUDE_MDS_FORM_REAL_TEXT:
    return decode_spelt(scratch, encoding->form, cell, out);
  case ETUDE_MDS_FORM_ARRAY:
    return decode_array(scratch, *encoding, cell, out);
  case ETUDE_MDS_FORM_PIXELS:
  case ETUDE_MDS_FORM_IMAGE_FILE:
    return etude_mds_decode_image(scratch, encoding->form, cell, out);
  case ETUDE_MDS_FORM_PICKLE:
    return etude_fail(scratch->error, ETUDE_ERR_DATA,
                      "it is a Python pickle, which is a program and not data");
  default:
    return ETUDE_OK;
  }
}

etude_status etude_mds_keep(etude_scratch *scratch, etude_mds_value *value) {
  if (value->kind == ETUDE_MDS_INTEGER || value->kind == ETUDE_MDS_REAL) return ETUDE_OK;
  void *copy = etude_scratch_take(scratch, value->bytes);
  if (!copy) return ETUDE_ERR_MEMORY;
  value->data = memcpy(copy, value->data, value->bytes);
  for (size_t i = 0; value->kind == ETUDE_MDS_LIST && i < value->bytes / sizeof *value; i++)
    ETUDE_TRY(etude_mds_keep(scratch, (etude_mds_value *)copy + i));
  return ETUDE_OK;
}
