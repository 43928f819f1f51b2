/* Elements as doubles. This shares no code with the engine, whose conversions it checks. */
#ifndef ETUDE_TESTS_GPU_DOUBLES_NUMBERS_H
#define ETUDE_TESTS_GPU_DOUBLES_NUMBERS_H

#include <library_types.h>

#include <stddef.h>
#include <stdint.h>

size_t doubles_bytes_of(cudaDataType_t type);
double doubles_load(cudaDataType_t type, const void *elements, int64_t index);
void doubles_store(cudaDataType_t type, void *elements, int64_t index, double value);

/** What a tensor core keeps of a float32. */
double doubles_as_tf32(double value);

#endif
