/* The real cuDNN checks every descriptor and builds every plan, for the card that h100.json
 * describes. The linker sends the calls through here, where they are noted, since cuDNN does not
 * give all of them back. Only the handle and the execution are made up. */
#include "gpu/doubles/convolution.h"

#include <cudnn.h>

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
#define WRAPPED(function) __typeof__(function) __real_##function, __wrap_##function
WRAPPED(cudnnBackendCreateDescriptor);
WRAPPED(cudnnBackendDestroyDescriptor);
WRAPPED(cudnnBackendSetAttribute);
WRAPPED(cudnnBackendGetAttribute);
WRAPPED(cudnnBackendFinalize);
DOUBLES_WEAK void __lsan_disable(void);
DOUBLES_WEAK void __lsan_enable(void);

/* Without a driver, cuDNN leaks as it tries its engines. Descriptors are made elsewhere, so one
 * that we lose is still found. */
static cudnnStatus_t watch_leaks_again(cudnnStatus_t result) {
  if (__lsan_enable) __lsan_enable();
  return result;
}
#define IGNORING_LEAKS(call) (__lsan_disable ? __lsan_disable() : (void)0, watch_leaks_again(call))

struct cudnnContext {
  cudaStream_t stream;
};

/** What is known of a descriptor. A tensor's own fields are those of x. */
typedef struct note {
  cudnnBackendDescriptor_t descriptor, configuration;
  cudnnBackendDescriptorType_t type;
  doubles_convolution conv;
  bool has_handle;
} note;

static void *notes;

static int compare_notes(const void *a, const void *b) {
  const uintptr_t first = (uintptr_t)((const note *)a)->descriptor;
  const uintptr_t second = (uintptr_t)((const note *)b)->descriptor;
  return (first > second) - (first < second);
}

static note *note_of(cudnnBackendDescriptor_t descriptor) {
  note **found = tfind(&(note){.descriptor = descriptor}, &notes, compare_notes);
  if (!found) doubles_abort("a descriptor of cuDNN's is used after its end");
  return *found;
}

static void expect(cudnnStatus_t result) {
  if (result) doubles_abort("cuDNN failed with %s", cudnnGetErrorString(result));
}

static cudnnBackendDescriptor_t described_card(void) {
  static cudnnBackendDescriptor_t card;
  if (card) return card;
  char text[4096] = "";
  FILE *file = fopen(DOUBLES_CARD_FILE, "r");
  if (!file) doubles_abort("cannot read %s", DOUBLES_CARD_FILE);
  const size_t length = fread(text, 1, sizeof text - 1, file);
  (void)fclose(file);
  expect(__real_cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &card));
  expect(__real_cudnnBackendSetAttribute(card, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                         CUDNN_TYPE_CHAR, (int64_t)length, text));
  expect(__real_cudnnBackendFinalize(card));
  return card;
}

cudnnStatus_t __wrap_cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                                  cudnnBackendDescriptor_t *descriptor) {
  const cudnnStatus_t result = __real_cudnnBackendCreateDescriptor(descriptorType, descriptor);
  if (result) return result;
  note *made = doubles_allocate(sizeof *made);
  *made = (note){.descriptor = *descriptor, .type = descriptorType};
  if (!tsearch(made, &notes, compare_notes)) doubles_abort("the host is out of memory");
  doubles_counts.objects++;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t __wrap_cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  note *ended = note_of(descriptor);
  tdelete(ended, &notes, compare_notes);
  free(ended);
  doubles_counts.objects--;
  return __real_cudnnBackendDestroyDescriptor(descriptor);
}

static cudaDataType_t type_of(cudnnDataType_t type) {
  if (type == CUDNN_DATA_HALF) return CUDA_R_16F;
  if (type == CUDNN_DATA_BFLOAT16) return CUDA_R_16BF;
  if (type == CUDNN_DATA_FLOAT) return CUDA_R_32F;
  if (type == CUDNN_DATA_DOUBLE) return CUDA_R_64F;
  doubles_abort("cuDNN's type %d is unknown", type);
}

typedef struct attribute {
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  int64_t count;
  const void *values;
} attribute;

static void copy_integers(int64_t *to, int64_t count, attribute given) {
  if (given.count != count) doubles_abort("attribute %d has an unknown length", given.name);
  memcpy(to, given.values, (size_t)count * sizeof *to);
}

static const doubles_convolution *linked(attribute given) {
  if (given.count != 1) doubles_abort("attribute %d has an unknown length", given.name);
  return &note_of(*(const cudnnBackendDescriptor_t *)given.values)->conv;
}

static double factor_of(attribute given) {
  return given.type == CUDNN_TYPE_DOUBLE ? *(const double *)given.values
                                         : *(const float *)given.values;
}

static void note_operand(doubles_convolution *conv, int operand, attribute given, bool is_written) {
  conv->of[operand] = linked(given)->of[DOUBLES_X];
  if (is_written) conv->written = operand;
}

#define PART(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name
#define IN_ANY_PASS(name)                                                                          \
  PART(FORWARD_##name) : case PART(BWD_DATA_##name) : case PART(BWD_FILTER_##name)

static void note_attribute(note *self, attribute given) {
  doubles_convolution *conv = &self->conv;
  doubles_tensor *tensor = &conv->of[DOUBLES_X];
  // clang-format off
  switch (given.name) {
  case CUDNN_ATTR_TENSOR_DATA_TYPE: tensor->type = type_of(*(const cudnnDataType_t *)given.values); break;
  case CUDNN_ATTR_TENSOR_DIMENSIONS: copy_integers(tensor->sizes, DOUBLES_AXES, given); break;
  case CUDNN_ATTR_TENSOR_STRIDES: copy_integers(tensor->strides, DOUBLES_AXES, given); break;
  case CUDNN_ATTR_TENSOR_UNIQUE_ID: copy_integers(&tensor->id, 1, given); break;
  case CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT: copy_integers(&tensor->alignment, 1, given); break;

  case CUDNN_ATTR_CONVOLUTION_CONV_MODE: conv->by.flips = *(const int *)given.values == CUDNN_CONVOLUTION; break;
  case CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES: copy_integers(conv->by.stride, DOUBLES_SIDES, given); break;
  case CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS: copy_integers(conv->by.padding, DOUBLES_SIDES, given); break;
  case CUDNN_ATTR_CONVOLUTION_DILATIONS: copy_integers(conv->by.dilation, DOUBLES_SIDES, given); break;

  case PART(FORWARD_X): case PART(BWD_FILTER_X): note_operand(conv, DOUBLES_X, given, false); break;
  case PART(FORWARD_W): case PART(BWD_DATA_W): note_operand(conv, DOUBLES_W, given, false); break;
  case PART(BWD_DATA_DY): case PART(BWD_FILTER_DY): note_operand(conv, DOUBLES_Y, given, false); break;
  case PART(BWD_DATA_DX): note_operand(conv, DOUBLES_X, given, true); break;
  case PART(BWD_FILTER_DW): note_operand(conv, DOUBLES_W, given, true); break;
  case PART(FORWARD_Y): note_operand(conv, DOUBLES_Y, given, true); break;
  case IN_ANY_PASS(CONV_DESC): conv->by = linked(given)->by; break;
  case IN_ANY_PASS(ALPHA): conv->alpha = factor_of(given); break;
  case IN_ANY_PASS(BETA): conv->beta = factor_of(given); break;

  case CUDNN_ATTR_OPERATIONGRAPH_OPS:
  case CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH: *conv = *linked(given); break;
  case CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG:
    *conv = *linked(given);
    self->configuration = *(const cudnnBackendDescriptor_t *)given.values;
    break;

  case CUDNN_ATTR_VARIANT_PACK_WORKSPACE: conv->workspace = *(void *const *)given.values; break;
  case CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS:
    for (int i = 0; i < DOUBLES_OPERANDS; i++) conv->of[i].id = ((const int64_t *)given.values)[i];
    break;
  case CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS:
    for (int i = 0; i < DOUBLES_OPERANDS; i++) conv->of[i].address = ((void *const *)given.values)[i];
    break;

  /* cuDNN itself checks these against the rest. */
  case CUDNN_ATTR_CONVOLUTION_COMP_TYPE:
  case CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS:
  case CUDNN_ATTR_CONVOLUTION_POST_PADDINGS:
  case CUDNN_ATTR_ENGINEHEUR_MODE: break;
  default: doubles_abort("cuDNN's attribute %d is unknown", given.name);
  }
  // clang-format on
}

cudnnStatus_t __wrap_cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                              cudnnBackendAttributeName_t attributeName,
                                              cudnnBackendAttributeType_t attributeType,
                                              int64_t elementCount, const void *arrayOfElements) {
  note *self = note_of(descriptor);
  if (attributeType == CUDNN_TYPE_HANDLE) {
    self->has_handle = *(const cudnnHandle_t *)arrayOfElements != NULL;
    return CUDNN_STATUS_SUCCESS;
  }
  const cudnnStatus_t result = __real_cudnnBackendSetAttribute(
      descriptor, attributeName, attributeType, elementCount, arrayOfElements);
  if (!result)
    note_attribute(self, (attribute){attributeName, attributeType, elementCount, arrayOfElements});
  return result;
}

cudnnStatus_t __wrap_cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                              cudnnBackendAttributeName_t attributeName,
                                              cudnnBackendAttributeType_t attributeType,
                                              int64_t requestedElementCount, int64_t *elementCount,
                                              void *arrayOfElements) {
  for (int i = 0; attributeName == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < requestedElementCount; i++)
    note_of(((cudnnBackendDescriptor_t *)arrayOfElements)[i])->conv = note_of(descriptor)->conv;
  return IGNORING_LEAKS(__real_cudnnBackendGetAttribute(descriptor, attributeName, attributeType,
                                                        requestedElementCount, elementCount,
                                                        arrayOfElements));
}

static bool uses_tensor_cores(cudnnBackendDescriptor_t configuration) {
  cudnnBackendDescriptor_t engine = NULL;
  cudnnBackendNumericalNote_t remarks[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  int64_t count = 0;
  expect(__real_cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine));
  expect(__real_cudnnBackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                                         CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine));
  expect(__real_cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                         CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT,
                                         &count, remarks));
  expect(__real_cudnnBackendDestroyDescriptor(engine));
  while (count > 0 && remarks[count - 1] != CUDNN_NUMERICAL_NOTE_TENSOR_CORE) count--;
  return count > 0;
}

static cudnnStatus_t finalize_for_card(note *self, cudnnBackendAttributeName_t card_attribute) {
  cudnnBackendDescriptor_t card = described_card();
  expect(__real_cudnnBackendSetAttribute(self->descriptor, card_attribute,
                                         CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &card));
  return IGNORING_LEAKS(__real_cudnnBackendFinalize(self->descriptor));
}

static cudnnStatus_t finalize_plan(note *self) {
  const cudnnStatus_t result = finalize_for_card(self, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  if (result) return result;
  expect(__real_cudnnBackendGetAttribute(self->descriptor, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                         CUDNN_TYPE_INT64, 1, &(int64_t){0},
                                         &self->conv.workspace_bytes));
  self->conv.uses_tensor_cores = uses_tensor_cores(self->configuration);
  doubles_counts.conv_plans++;
  doubles_counts.tensor_core_plans += self->conv.uses_tensor_cores;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t __wrap_cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  note *self = note_of(descriptor);
  const bool is_plan = self->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
  if (!self->has_handle && (is_plan || self->type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR))
    return CUDNN_STATUS_BAD_PARAM;
  if (is_plan) return finalize_plan(self);
  if (self->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
    return finalize_for_card(self, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
  return __real_cudnnBackendFinalize(descriptor);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  if (doubles_fails(__func__)) return CUDNN_STATUS_NOT_INITIALIZED;
  *handle = doubles_allocate(sizeof **handle);
  doubles_counts.objects++;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  free(handle);
  doubles_counts.objects--;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
  if (doubles_fails(__func__)) return CUDNN_STATUS_EXECUTION_FAILED;
  doubles_convolution conv = note_of(executionPlan)->conv;
  const doubles_convolution *pack = &note_of(variantPack)->conv;
  conv.workspace = pack->workspace;
  for (int i = 0; i < DOUBLES_OPERANDS; i++)
    for (int given = 0; given < DOUBLES_OPERANDS; given++)
      if (pack->of[given].id == conv.of[i].id) conv.of[i].address = pack->of[given].address;
  return doubles_convolve(handle->stream, &conv) ? CUDNN_STATUS_EXECUTION_FAILED
                                                 : CUDNN_STATUS_SUCCESS;
}
