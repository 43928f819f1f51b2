#include "etude/host.h"

etude_value etude_boolean_value(bool boolean) {
  return (etude_value){.kind = ETUDE_VALUE_BOOLEAN, .boolean = boolean};
}

etude_value etude_integer_value(int64_t integer) {
  return (etude_value){.kind = ETUDE_VALUE_INTEGER, .integer = integer, .number = (double)integer};
}

etude_value etude_number_value(double number) {
  return (etude_value){.kind = ETUDE_VALUE_NUMBER, .number = number};
}

etude_value etude_string_value(const char *string) {
  return (etude_value){.kind = ETUDE_VALUE_STRING, .string = string};
}

etude_value etude_tensor_value(etude_tensor *tensor) {
  return (etude_value){.kind = ETUDE_VALUE_TENSOR, .tensor = tensor};
}
