/* Communicators. Every call that may answer ncclInProgress does. */
#include "gpu/doubles/nccl_board.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const size_t BOARD_BYTES = DOUBLES_MOST_RANKS * sizeof(doubles_seat);

static const char *last_error = "";

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void *__real_dlopen(const char *file, int flags);
void *__wrap_dlopen(const char *file, int flags);

/* The library that holds the doubles answers to NCCL's name. */
void *__wrap_dlopen(const char *file, int flags) {
  Dl_info own = {0};
  if (strcmp(file, "libnccl.so.2") != 0 || !dladdr(&BOARD_BYTES, &own))
    doubles_abort("%s is loaded, which has no double", file);
  return __real_dlopen(doubles_settings.lacks_nccl ? "/nowhere.so" : own.dli_fname, flags);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

const char *ncclGetErrorString(ncclResult_t result) {
  if (result == ncclInvalidUsage) return "invalid usage";
  return result == ncclRemoteError ? "a network error" : "unhandled system error";
}

const char *ncclGetLastError(ncclComm_t comm) {
  (void)comm;
  return last_error;
}

/* The board is a file without a name, so nothing is left of it if a rank is killed. */
ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
  if (doubles_fails(__func__)) return ncclSystemError;
  const int file = memfd_create("board", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, (off_t)BOARD_BYTES)) doubles_abort("there is no board");
  (void)snprintf(uniqueId->internal, sizeof uniqueId->internal, "/proc/%d/fd/%d", getpid(), file);
  return ncclSuccess;
}

static doubles_seat *open_board(const ncclUniqueId *id) {
  const int file = open(id->internal, O_RDWR | O_CLOEXEC);
  void *board = mmap(NULL, BOARD_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (file < 0 || board == MAP_FAILED) doubles_abort("the id '%s' names no board", id->internal);
  (void)close(file);
  return board;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config) {
  if (doubles_fails(__func__)) return ncclSystemError;
  if (config->blocking != 0) doubles_abort("a communicator would block, with no deadline");
  if (rank < 0 || rank >= nranks || nranks > DOUBLES_MOST_RANKS) return ncclInvalidArgument;
  *comm = doubles_allocate(sizeof **comm);
  **comm = (struct ncclComm){open_board(&commId), rank, nranks, 1, .state = ncclInProgress};
  (*comm)->seats[rank].card = doubles_card();
  doubles_counts.objects++;
  return ncclInProgress;
}

bool doubles_nccl_arrive(ncclComm_t comm, int64_t meeting) {
  comm->is_silent = doubles_settings.silent_from && meeting >= doubles_settings.silent_from;
  if (comm->is_silent) return false;
  comm->seats[comm->rank].arrived = meeting;
  for (int rank = 0; rank < comm->size; rank++)
    if (comm->seats[rank].arrived < meeting) return false;
  return true;
}

void doubles_nccl_expect_ready(ncclComm_t comm) {
  if (!comm) doubles_abort("a communicator is used after its end");
  if (comm->state != ncclSuccess)
    doubles_abort("a communicator is used before its last call has succeeded");
}

static ncclResult_t go_on_joining(ncclComm_t comm) {
  if (!doubles_nccl_arrive(comm, 1)) return ncclInProgress;
  for (int rank = 0; rank < comm->size; rank++) {
    if (rank == comm->rank || comm->seats[rank].card != doubles_card()) continue;
    last_error = "Duplicate GPU detected";
    return ncclInvalidUsage;
  }
  comm->has_joined = true;
  comm->seats[comm->rank].left = 1;
  return ncclSuccess;
}

static ncclResult_t go_on(ncclComm_t comm) {
  if (!comm->has_joined) return go_on_joining(comm);
  if (comm->is_finalized)
    return doubles_nccl_arrive(comm, comm->meetings) ? ncclSuccess : ncclInProgress;
  (void)doubles_launch(comm->stream, comm->pending);
  comm->pending = NULL;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
  if (!comm) doubles_abort("a communicator is asked after its end");
  if (comm->state == ncclInProgress) comm->state = go_on(comm);
  if (comm->is_silent && doubles_settings.reports_silence) comm->state = ncclRemoteError;
  *asyncError = comm->state;
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  doubles_nccl_expect_ready(comm);
  if (comm->stream) doubles_finish(comm->stream);
  comm->is_finalized = true;
  comm->meetings++;
  return comm->state = ncclInProgress;
}

static ncclResult_t free_communicator(ncclComm_t comm) {
  (void)munmap(comm->seats, BOARD_BYTES);
  free(comm->pending);
  free(comm);
  doubles_counts.objects--;
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  doubles_nccl_expect_ready(comm);
  if (!comm->is_finalized) doubles_abort("ncclCommDestroy would wait for the other ranks");
  return free_communicator(comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  comm->is_aborted = true;
  if (comm->stream) doubles_finish(comm->stream);
  doubles_counts.aborts++;
  return free_communicator(comm);
}
