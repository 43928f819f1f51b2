#include "tokenizer/pair_table.h"

enum { FIRST_SLOTS = 256, MOST_SLOTS = 1 << 30 };

static bool grow(const etude_allocator *allocator, etude_pair_table *table) {
  etude_pair_table larger = {
      .count = table->count,
      .slot_count = table->slot_count ? 2 * table->slot_count : FIRST_SLOTS,
  };
  if (larger.slot_count > MOST_SLOTS) return false;
  larger.slots = etude_allocate(allocator, larger.slot_count, sizeof *larger.slots);
  if (!larger.slots) return false;
  for (size_t i = 0; i < table->slot_count; i++) {
    const etude_pair_slot slot = table->slots[i];
    if (slot.successor) *etude_pair_table_slot(&larger, slot.left, slot.right) = slot;
  }
  etude_free(allocator, table->slots);
  *table = larger;
  return true;
}

bool etude_pair_table_set(const etude_allocator *allocator, etude_pair_table *table, int32_t left,
                          int32_t right, int32_t value) {
  if (2 * table->count >= table->slot_count && !grow(allocator, table)) return false;
  etude_pair_slot *slot = etude_pair_table_slot(table, left, right);
  if (!slot->successor) table->count++;
  *slot = (etude_pair_slot){left, right, value + 1};
  return true;
}
