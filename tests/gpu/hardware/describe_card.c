/* Prints cuDNN's description of the first GPU, which can take the place of doubles/h100.json. */
#include <cudnn.h>

#include <stdio.h>

int main(void) {
  static char text[1 << 16];
  const int32_t first = 0;
  cudnnBackendDescriptor_t card = NULL;
  int64_t length = 0;
  cudnnStatus_t status = cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &card);
  if (!status)
    status = cudnnBackendSetAttribute(card, CUDNN_ATTR_DEVICEPROP_DEVICE_ID, CUDNN_TYPE_INT32, 1,
                                      &first);
  if (!status) status = cudnnBackendFinalize(card);
  if (!status)
    status = cudnnBackendGetAttribute(card, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                      CUDNN_TYPE_CHAR, sizeof text - 1, &length, text);
  (void)fprintf(status ? stderr : stdout, "%s\n", status ? cudnnGetErrorString(status) : text);
  return status != CUDNN_STATUS_SUCCESS;
}
