/* A keyed shuffle in which any position can be looked up, with no memory for each item. */
#ifndef ETUDE_DATA_PERMUTATION_H
#define ETUDE_DATA_PERMUTATION_H

#include <stdint.h>

/** Where `position` goes among `count` items, by a Feistel network. Needs position < count. */
uint64_t etude_permute(uint64_t key, uint64_t count, uint64_t position);

#endif
