/* An allocator that refuses to go past a limit. */
#ifndef ETUDE_BASE_BUDGET_H
#define ETUDE_BASE_BUDGET_H

#include "base/allocator.h"

/** With a limit of 0 it gives `source` itself. False if there is no memory. */
bool etude_budget_open(const etude_allocator *source, size_t limit, etude_allocator *out);

/** The budget lasts until this has been called and its last block is released, in either order. */
void etude_budget_let_go(const etude_allocator *allocator);

#endif
