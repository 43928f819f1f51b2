#include "formats/safetensors.h"

#define FOREIGN ETUDE_DTYPE_COUNT

const etude_stored_type etude_stored_types[] = {
    {"U64", 64, FOREIGN},
    {"I64", 64, ETUDE_INT64},
    {"F64", 64, ETUDE_FLOAT64},
    {"C64", 64, FOREIGN},
    {"F32", 32, ETUDE_FLOAT32},
    {"U32", 32, FOREIGN},
    {"I32", 32, ETUDE_INT32},
    {"BF16", 16, ETUDE_BFLOAT16},
    {"F16", 16, ETUDE_FLOAT16},
    {"U16", 16, FOREIGN},
    {"I16", 16, FOREIGN},
    {"F8_E5M2FNUZ", 8, FOREIGN},
    {"F8_E4M3FNUZ", 8, FOREIGN},
    {"F8_E8M0", 8, FOREIGN},
    {"F8_E4M3", 8, FOREIGN},
    {"F8_E5M2", 8, FOREIGN},
    {"I8", 8, FOREIGN},
    {"U8", 8, ETUDE_UINT8},
    {"F6_E3M2", 6, FOREIGN},
    {"F6_E2M3", 6, FOREIGN},
    {"F4", 4, FOREIGN},
    {"BOOL", 8, ETUDE_BOOL},
    {0},
};

const etude_stored_type *etude_stored_type_of(etude_dtype dtype) {
  const etude_stored_type *type = etude_stored_types;
  while (type->dtype != dtype) type++;
  return type;
}
