/* The interface to other processes. A world says who they are, and carries short notices between
 * them. A communicator runs collectives on the memory of the host or of a device.
 *
 * Nothing here waits for another rank, apart from opening. The engine polls, so it alone keeps the
 * deadlines. Failures are explained in the error given at opening. */
#ifndef ETUDE_COMMUNICATOR_H
#define ETUDE_COMMUNICATOR_H

#include "base/dtype.h"
#include "base/status.h"
#include "catalog.h"

/** Rises with any change to this file, so that a stale plug-in is refused. */
enum { ETUDE_COMMUNICATOR_VERSION = 1 };

typedef enum etude_collective_kind {
  ETUDE_ALL_REDUCE,     /* of `out`, in place */
  ETUDE_BROADCAST,      /* likewise, from `root` */
  ETUDE_ALL_GATHER,     /* `out` has `count` elements for each rank, in order */
  ETUDE_REDUCE_SCATTER, /* `in` has */
} etude_collective_kind;

/** Reductions take uint8, int64, float32 and float64, and sums also bfloat16. None is a mean. */
typedef struct etude_collective {
  etude_collective_kind kind;
  etude_reduction reduction;
  int root;
  etude_dtype dtype;
  size_t count;   /* above 0 */
  const void *in; /* overlaps nothing */
  void *out;
} etude_collective;

typedef struct etude_communicator etude_communicator;

/** All ranks start the same collectives in the same order, in which they also finish. */
typedef struct etude_communicator_functions {
  /** It follows the work that the device has been given so far. */
  etude_status (*start)(etude_communicator *self, const etude_collective *collective);

  /** Moves the collectives on, and says how many have yet to finish. */
  etude_status (*poll)(etude_communicator *self, size_t *unfinished);

  /** Has the device's later work wait for all but the newest `unfinished`. NULL for the host's
   *  memory, where the caller waits by polling. */
  etude_status (*join)(etude_communicator *self, size_t unfinished);

  /** Gives up what is unfinished. Afterwards no memory of the caller's is touched, and only `close`
   *  may be called. */
  void (*abort)(etude_communicator *self);

  void (*close)(etude_communicator *self);
} etude_communicator_functions;

/** The first member of each communicator's own state. */
struct etude_communicator {
  const etude_communicator_functions *functions;
  uint64_t progress; /* rises whenever something has arrived, so that slow is not taken for stuck */
};

/** What a device needs to open a communicator of its own. */
typedef struct etude_meeting {
  int rank, size;
  const double *timeout; /* seconds; it may change, and outlives the communicator */
  /** Gives all ranks rank 0's bytes. */
  etude_status (*broadcast)(void *user, void *bytes, size_t count);
  void *user;
} etude_meeting;

typedef enum etude_notice_kind {
  ETUDE_NOTICE_ROLL_CALL,
  ETUDE_NOTICE_PRESENT,
  ETUDE_NOTICE_FAILED,
  ETUDE_NOTICE_LEFT,
  ETUDE_NOTICE_KINDS,
} etude_notice_kind;

enum { ETUDE_NOTICE_BYTES = 508 };

/** A rank's notices of one kind all have the same text. */
typedef struct etude_notice {
  etude_notice_kind kind;
  char text[ETUDE_NOTICE_BYTES];
} etude_notice;

typedef struct etude_world etude_world;

typedef struct etude_world_functions {
  /** For the host's memory. Each has an order of its own. */
  etude_status (*open_communicator)(etude_world *world, etude_communicator **out);

  /** The notice may never arrive. */
  void (*tell)(etude_world *world, int rank, const etude_notice *notice);

  /** Takes a notice, if one has arrived. */
  bool (*hear)(etude_world *world, int *rank, etude_notice *notice);

  /** In good order, which waits for the other ranks, or else without a word to them. */
  void (*close)(etude_world *world, bool is_orderly);
} etude_world_functions;

struct etude_world {
  const etude_world_functions *functions;
  int rank, size;
  int local_rank, local_size; /* on this machine */
  int leader;                 /* the rank that has local rank 0 there */
};

/** Through the plug-in. `communicator` points to an MPI_Comm, or is NULL for all of the job's
 *  processes, and then MPI is started if need be. The error outlives the world. */
etude_status etude_mpi_open(etude_error *error, const void *communicator, etude_world **out);

#endif
