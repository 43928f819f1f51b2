/* The engine, made on first use, and the primitives that stages hold or held lately. */
#include "cpu/onednn/primitive.h"
#include "cpu/onednn/version.h"

#include <dnnl_debug.h>
#include <string.h>

enum { MAX_IDLE_PRIMITIVES = 256 };

struct etude_onednn {
  const etude_allocator *allocator;
  dnnl_engine_t engine;
  etude_primitive *primitives; /* the latest used first */
};

#define QUOTE(text) #text
#define VERSION_TEXT(major, minor, patch) "oneDNN " QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *etude_onednn_version(void) {
  return VERSION_TEXT(DNNL_VERSION_MAJOR, DNNL_VERSION_MINOR, DNNL_VERSION_PATCH);
}

/* Each later instruction set has the bits of those that it includes. */
bool etude_onednn_has_bfloat16(void) {
  const unsigned wanted = dnnl_cpu_isa_avx512_core_bf16;
  return ((unsigned)dnnl_get_effective_cpu_isa() & wanted) == wanted;
}

static etude_status explain(etude_cpu *cpu, dnnl_status_t status) {
  if (status == dnnl_out_of_memory)
    return etude_fail(cpu->error, ETUDE_ERR_MEMORY, "no memory to make a oneDNN kernel");
  return etude_fail(cpu->error, ETUDE_ERR_DEVICE, "oneDNN could not make a kernel: %s",
                    dnnl_status2str(status));
}

static etude_status open_engine(etude_cpu *cpu) {
  etude_onednn *onednn = etude_allocate(cpu->allocator, 1, sizeof *onednn);
  if (!onednn) return explain(cpu, dnnl_out_of_memory);
  const dnnl_status_t status = dnnl_engine_create(&onednn->engine, dnnl_cpu, 0);
  if (status) {
    etude_free(cpu->allocator, onednn);
    return explain(cpu, status);
  }
  onednn->allocator = cpu->allocator;
  cpu->onednn = onednn;
  return ETUDE_OK;
}

static void remove_first(etude_onednn *onednn, etude_primitive **list) {
  etude_primitive *primitive = *list;
  *list = primitive->next;
  etude_primitive_destroy(primitive);
  etude_free(onednn->allocator, primitive);
}

void etude_onednn_close(etude_onednn *onednn) {
  if (!onednn) return;
  while (onednn->primitives) remove_first(onednn, &onednn->primitives);
  dnnl_engine_destroy(onednn->engine);
  etude_free(onednn->allocator, onednn);
}

static void evict(etude_onednn *onednn) {
  int idle = 0;
  for (etude_primitive **link = &onednn->primitives; *link;) {
    if ((*link)->users == 0 && ++idle > MAX_IDLE_PRIMITIVES) {
      remove_first(onednn, link);
    } else {
      link = &(*link)->next;
    }
  }
}

static bool bring_to_front(etude_onednn *onednn, const etude_problem *problem) {
  for (etude_primitive **link = &onednn->primitives; *link; link = &(*link)->next) {
    etude_primitive *primitive = *link;
    if (memcmp(&primitive->problem, problem, sizeof *problem) != 0) continue;
    *link = primitive->next;
    primitive->next = onednn->primitives;
    onednn->primitives = primitive;
    return true;
  }
  return false;
}

static etude_status add_to_front(etude_cpu *cpu, const etude_problem *problem) {
  etude_onednn *onednn = cpu->onednn;
  etude_primitive *primitive = etude_allocate(cpu->allocator, 1, sizeof *primitive);
  if (!primitive) return explain(cpu, dnnl_out_of_memory);
  primitive->problem = *problem;
  primitive->engine = onednn->engine;
  primitive->next = onednn->primitives;
  onednn->primitives = primitive;

  /* A refusal is remembered too, as it takes as long to learn. */
  const dnnl_status_t status = etude_primitive_build(primitive);
  if (status && status != dnnl_unimplemented) {
    remove_first(onednn, &onednn->primitives);
    return explain(cpu, status);
  }
  evict(onednn);
  return ETUDE_OK;
}

etude_status etude_primitive_acquire(etude_cpu *cpu, const etude_problem *problem,
                                     etude_primitive **out) {
  if (!cpu->onednn) ETUDE_TRY(open_engine(cpu));
  if (!bring_to_front(cpu->onednn, problem)) ETUDE_TRY(add_to_front(cpu, problem));
  etude_primitive *primitive = cpu->onednn->primitives;
  *out = primitive->compute ? primitive : NULL;
  if (*out) primitive->users++;
  return ETUDE_OK;
}

void etude_primitive_release(etude_primitive *primitive) {
  if (primitive) primitive->users--;
}
