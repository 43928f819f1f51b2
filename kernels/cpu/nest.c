#include "cpu/nest.h"

#include "cpu/planning.h"

static int64_t stride_of(const etude_layout *layout, int axis) {
  return layout ? layout->strides[axis] : 0;
}

static bool continues(const etude_nest *nest, const etude_layout *const *layouts, int axis) {
  if (nest->rank == 0) return false;
  const int last = nest->rank - 1;
  for (int i = 0; i < ETUDE_NEST_OPERANDS; i++)
    if (stride_of(layouts[i], axis) != nest->strides[i][last] * nest->shape[last]) return false;
  return true;
}

etude_nest etude_nest_of(const etude_layout *const layouts[ETUDE_NEST_OPERANDS]) {
  const etude_layout *model = layouts[0];
  etude_nest nest = {.count = etude_numel(model)};
  for (int axis = 0; axis < ETUDE_MAX_RANK; axis++) nest.shape[axis] = 1;

  int order[ETUDE_MAX_RANK] = {0};
  etude_memory_order(model, order);
  if (model->rank > 0 && order[0] == 0) nest.row_count = nest.count / model->shape[0];

  for (int at = model->rank - 1; at >= 0; at--) {
    const int axis = order[at];
    if (model->shape[axis] == 1) continue;
    if (!continues(&nest, layouts, axis)) {
      for (int i = 0; i < ETUDE_NEST_OPERANDS; i++)
        nest.strides[i][nest.rank] = stride_of(layouts[i], axis);
      nest.rank++;
    }
    nest.shape[nest.rank - 1] *= model->shape[axis];
  }
  return nest;
}

void etude_nest_walk(const etude_nest *nest, int64_t first, int64_t count,
                     etude_patch_visitor *visit, const void *context) {
  const int64_t width = nest->shape[0];
  int64_t position[ETUDE_MAX_RANK] = {0};
  for (int axis = 0; first > 0; axis++) {
    position[axis] = first % nest->shape[axis];
    first /= nest->shape[axis];
  }

  while (count > 0) {
    etude_patch patch = {.lines = 1, .width = etude_least(width - position[0], count)};
    if (patch.width == width) {
      patch.lines = nest->shape[1] - position[1];
      if (patch.lines * width > count) patch.lines = count / width;
    }
    for (int axis = 0; axis < nest->rank; axis++)
      for (int i = 0; i < ETUDE_NEST_OPERANDS; i++)
        patch.offsets[i] += position[axis] * nest->strides[i][axis];
    visit(context, &patch);

    count -= patch.lines * patch.width;
    position[0] = 0;
    position[1] += patch.lines;
    for (int axis = 1; axis + 1 < nest->rank && position[axis] == nest->shape[axis]; axis++) {
      position[axis] = 0;
      position[axis + 1]++;
    }
  }
}
