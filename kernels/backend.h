/* The interface to a device that has its own memory and one ordered, asynchronous stream.
 *
 * Uploads, launches and downloads take effect in the order of the calls, at any time before the
 * next download or wait returns. Device addresses may be offset but never read by the caller.
 * One thread uses a back end at a time. */
#ifndef ETUDE_BACKEND_H
#define ETUDE_BACKEND_H

#include "base/allocator.h"
#include "base/layout.h"
#include "base/status.h"
#include "catalog.h"
#include "communicator.h"

/** Rises with any change to this file or the catalog, so that a stale plug-in is refused. */
enum { ETUDE_BACKEND_VERSION = 2 };

enum {
  ETUDE_MAX_INPUTS = 8,
  ETUDE_MAX_OUTPUTS = 5,
  ETUDE_MAX_SCALARS = 6,
  ETUDE_MAX_GROUP = 32,
  ETUDE_DEVICE_ALIGNMENT = 256,
};

/** The settings that shape a kernel's work. Those that it does not use are 0. */
typedef struct etude_attributes {
  int32_t variant, axis, groups;
  int32_t window[2], stride[2], padding[2], dilation[2]; /* height, then width */
} etude_attributes;

enum { ETUDE_ABSENT = -1, ETUDE_IMMEDIATE = -2 };

typedef struct etude_operand {
  etude_layout layout;
  /** Equal for operands in one block of memory; or ETUDE_ABSENT, or ETUDE_IMMEDIATE. */
  int buffer;
  /** The buffer is written and read within its group alone. It has no address: the back end keeps
   *  what it needs of it in registers or in the workspace. Never set in a group of one. */
  bool transient;
} etude_operand;

/** All about one use of a kernel that stays the same from step to step. */
typedef struct etude_task {
  etude_kernel kernel;
  etude_attributes attributes;
  int inputs, outputs; /* the operands after these are absent */
  etude_operand in[ETUDE_MAX_INPUTS], out[ETUDE_MAX_OUTPUTS];
} etude_task;

typedef union etude_scalar {
  double real; /* unless the catalog says otherwise */
  int64_t integer;
  uint64_t bits;
} etude_scalar;

/** All that may differ at each launch. Absent, immediate and transient operands are NULL. */
typedef struct etude_arguments {
  const void *in[ETUDE_MAX_INPUTS];
  void *out[ETUDE_MAX_OUTPUTS];
  etude_scalar scalars[ETUDE_MAX_SCALARS];
  int32_t site; /* copied into a fault, to say whose it is */
} etude_arguments;

typedef enum etude_fault_kind {
  ETUDE_FAULT_NONE,
  ETUDE_FAULT_INDEX, /* `value` is outside [0, limit) */
  ETUDE_FAULT_LABEL, /* likewise */
  ETUDE_FAULT_NOT_FINITE,
} etude_fault_kind;

/** A flag on the device for what only a kernel can see. The first fault stays until it is taken. */
typedef struct etude_fault {
  etude_fault_kind kind;
  int32_t site;
  int64_t value, limit;
} etude_fault;

/** A group of tasks made ready to launch. */
typedef struct etude_prepared etude_prepared;

typedef struct etude_backend etude_backend;

/** Failures are explained in the error given at opening. */
typedef struct etude_backend_functions {
  void (*close)(etude_backend *backend);

  /** Returns memory aligned to ETUDE_DEVICE_ALIGNMENT, or NULL. It may be slow, since the engine
   *  recycles blocks. */
  void *(*allocate)(etude_backend *backend, size_t bytes);
  /** Work already in the stream may still use the memory. */
  void (*release)(etude_backend *backend, void *address, size_t bytes);

  /** `host` may be reused as soon as this returns. */
  etude_status (*upload)(etude_backend *backend, void *address, const void *host, size_t bytes);
  /** Waits for the stream. */
  etude_status (*download)(etude_backend *backend, void *host, const void *address, size_t bytes);
  /** Waits for the stream, then takes the fault, whose kind is ETUDE_FAULT_NONE if all is well. */
  etude_status (*wait)(etude_backend *backend, etude_fault *fault);

  /** Says how many of these tasks, from the first, it would run as one group; 1 declines. None of
   *  them updates memory in place, and whichever reads an earlier one's output sees that buffer
   *  from its first element to its last, though perhaps in another shape. A group must give the
   *  same bits as its tasks one by one, so reading a value in mid-step cannot change a run. */
  int (*fuse)(etude_backend *backend, const etude_task *tasks, int count);

  /** Takes one task, or a group that `fuse` chose. The tasks outlive *out. */
  etude_status (*prepare)(etude_backend *backend, const etude_task *tasks, int count,
                          etude_prepared **out, size_t *workspace_bytes);
  /** Work already in the stream may still use `prepared`. */
  void (*discard)(etude_backend *backend, etude_prepared *prepared);

  /** Queues a group, with one set of arguments for each task, which may be reused on return. The
   *  workspace is aligned device memory that holds rubbish. Takes no device memory, and in a steady
   *  step nothing from the allocator; a library may take small handles from the system. */
  etude_status (*launch)(etude_backend *backend, etude_prepared *prepared,
                         const etude_arguments *arguments, void *workspace);
  /** Follows the last launch of a plan, and starts whatever was held back until then. A launch that
   *  fails may drop all that is held back. NULL if nothing ever is. */
  etude_status (*submit)(etude_backend *backend);

  /** For this device's memory, and closed before it. NULL where the host's communicators will do,
   *  which needs `shares_host_memory` and launches that are done when they return. */
  etude_status (*open_communicator)(etude_backend *backend, const etude_meeting *meeting,
                                    etude_communicator **out);
} etude_backend_functions;

/** What has passed between the host and a device that is apart from it. */
typedef struct etude_traffic {
  int64_t calls;         /* of kernels and libraries, alone or within a graph */
  int64_t submissions;   /* of a call alone, or of a graph */
  int64_t calls_updated; /* within a graph, since their arguments had changed */
  int64_t host_waits;
  int64_t bytes_uploaded, bytes_downloaded;
} etude_traffic;

typedef struct etude_modes {
  bool deterministic; /* results must not depend on `threads` */
  bool tf32;          /* float32 products may round their operands to 10 bits of fraction */
} etude_modes;

/** The first member of each back end's own state. */
struct etude_backend {
  const etude_backend_functions *functions;
  const char *name;
  const char *instruction_set; /* NULL where there is no choice */
  const char *libraries;       /* such as "oneDNN 2.6.3"; NULL for none */
  int threads;
  size_t memory_bytes;   /* all that the device has */
  size_t conv_alignment; /* in bytes, of a convolution's images and weights; 0 for any */
  bool native_bfloat16, native_float16; /* products run in that type, and are not widened first */
  bool shares_host_memory;              /* any of the host's addresses will do as the device's */
  etude_traffic traffic;
  etude_modes modes; /* the engine's to set, while nothing is prepared */
};

/** The allocator and the error outlive the back end. */
typedef struct etude_backend_options {
  const etude_allocator *allocator;
  etude_error *error;
  int threads;                 /* 0: one for each usable core */
  const char *instruction_set; /* NULL: the widest that the processor has */
} etude_backend_options;

typedef etude_status etude_backend_open(const etude_backend_options *options, etude_backend **out);

/** Plain C on one thread: the oracle for the others. */
etude_backend_open etude_reference_open;

/** Vector kernels and oneDNN, on the thread pool. */
etude_backend_open etude_cpu_open;

/** An NVIDIA GPU, through the plug-in. Fails, saying why, if either is missing. */
etude_backend_open etude_gpu_open;

enum { ETUDE_GPU_TEXT_BYTES = 384 };

/** Describes the GPU that would be opened, without taking any of its memory. */
etude_status etude_gpu_find(etude_error *error, char text[ETUDE_GPU_TEXT_BYTES]);

/** The instruction sets that `cpu` can use on this processor, widest first; NULL after the last. */
const char *etude_cpu_instruction_set(int index);

#endif
