#include "mds/encoding.h"

#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  int element;
} elements[] = {
    {"uint8", 8},  {"int8", 9},     {"uint16", 16}, {"int16", 17}, {"float16", 18}, {"uint32", 32},
    {"int32", 33}, {"float32", 34}, {"uint64", 64}, {"int64", 65}, {"float64", 66},
};

static const struct {
  const char *name;
  etude_mds_form form;
  int list_words;
} variable_forms[] = {
    {"bytes", ETUDE_MDS_FORM_BYTES, 0},          {"str", ETUDE_MDS_FORM_BYTES, 0},
    {"str_decimal", ETUDE_MDS_FORM_BYTES, 0},    {"str_int", ETUDE_MDS_FORM_INTEGER_TEXT, 0},
    {"str_float", ETUDE_MDS_FORM_REAL_TEXT, 0},  {"json", ETUDE_MDS_FORM_JSON, 0},
    {"ndarray", ETUDE_MDS_FORM_ARRAY, 0},        {"pil", ETUDE_MDS_FORM_PIXELS, 0},
    {"jpeg", ETUDE_MDS_FORM_IMAGE_FILE, 0},      {"png", ETUDE_MDS_FORM_IMAGE_FILE, 0},
    {"list[pil]", ETUDE_MDS_FORM_PIXELS, 2},     {"list[jpeg]", ETUDE_MDS_FORM_IMAGE_FILE, 2},
    {"list[png]", ETUDE_MDS_FORM_IMAGE_FILE, 2}, {"jpeg_array", ETUDE_MDS_FORM_IMAGE_FILE, 1},
    {"jpegarray", ETUDE_MDS_FORM_IMAGE_FILE, 1}, {"pkl", ETUDE_MDS_FORM_PICKLE, 0},
};

bool etude_mds_is_element(int element) {
  for (size_t i = 0; i < ETUDE_COUNT_OF(elements); i++)
    if (elements[i].element == element) return true;
  return false;
}

static int element_named(const char *name, size_t length) {
  for (size_t i = 0; i < ETUDE_COUNT_OF(elements); i++)
    if (strlen(elements[i].name) == length && strncmp(elements[i].name, name, length) == 0)
      return elements[i].element;
  return 0;
}

/* Reads "DTYPE" or "DTYPE:2,3". */
static bool read_array(const char *text, etude_mds_encoding *out) {
  const size_t length = strcspn(text, ":");
  out->form = ETUDE_MDS_FORM_ARRAY;
  out->element = element_named(text, length);
  if (!out->element || !text[length]) return out->element != 0;

  out->bytes = (int64_t)etude_mds_element_bytes(out->element);
  for (const char *at = text + length; *at;) {
    char *end = NULL;
    const int64_t size = strtoll(at + 1, &end, 10);
    if (size < 1 || size > UINT32_MAX / out->bytes || out->rank == ETUDE_MDS_MAX_RANK ||
        (*end && *end != ','))
      return false;
    out->shape[out->rank++] = size;
    out->bytes *= size;
    at = end;
  }
  return true;
}

etude_status etude_mds_encoding_named(etude_error *error, const char *name,
                                      etude_mds_encoding *out) {
  static const char array_prefix[] = "ndarray:";
  *out = (etude_mds_encoding){.bytes = ETUDE_MDS_VARIABLE};
  for (size_t i = 0; i < ETUDE_COUNT_OF(variable_forms); i++) {
    if (strcmp(name, variable_forms[i].name) != 0) continue;
    out->form = variable_forms[i].form;
    out->list_words = variable_forms[i].list_words;
    return ETUDE_OK;
  }
  if (strncmp(name, array_prefix, strlen(array_prefix)) == 0) {
    if (read_array(name + strlen(array_prefix), out)) return ETUDE_OK;
    return etude_fail(error, ETUDE_ERR_DATA,
                      "the encoding '%s' is not like ndarray:float32:2,3, with at most %d sizes "
                      "and 4 GiB",
                      name, ETUDE_MDS_MAX_RANK);
  }

  const char *type = strcmp(name, "int") == 0 ? "int64" : name;
  out->form = ETUDE_MDS_FORM_NUMBER;
  out->element = element_named(type, strlen(type));
  out->bytes = (int64_t)etude_mds_element_bytes(out->element);
  if (out->element) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DATA, "MDS has no encoding '%s'", name);
}
