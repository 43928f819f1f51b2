/* Waiting for other ranks, and finding out who has failed. */
#include "base/clock.h"
#include "tensor/context.h"

#include <stdio.h>
#include <string.h>

enum { MOST_NAMED = 8 };

/* In seconds. */
static const double BEFORE_LISTENING = 0.001;
static const double FOR_A_LAST_PIECE = 0.1; /* that a rank may have sent before it failed */
static const double FOR_A_RIVAL = 0.3, FOR_A_ROLL_CALL = 1, FOR_LEAVING = 3;

static bool has_said(const etude_ranks *ranks, int rank, etude_notice_kind kind) {
  return ranks->heard[rank] >> kind & 1;
}

static void tell_all(etude_ranks *ranks, const etude_notice *notice) {
  ranks->heard[ranks->rank] |= (uint8_t)(1 << notice->kind);
  for (int rank = 0; rank < ranks->size; rank++)
    if (rank != ranks->rank) ranks->world->functions->tell(ranks->world, rank, notice);
}

static void note_failure(etude_ranks *ranks, int rank, const char *text) {
  if (ranks->is_broken) return;
  ranks->is_broken = true;
  ranks->failed_rank = rank;
  (void)snprintf(ranks->failure, sizeof ranks->failure, "%.*s", (int)strcspn(text, "\n"), text);
}

static void listen(etude_ranks *ranks) {
  etude_world *world = ranks->world;
  etude_notice notice;
  for (int rank = 0; world->functions->hear(world, &rank, &notice);) {
    ranks->heard[rank] |= (uint8_t)(1 << notice.kind);
    if (notice.kind == ETUDE_NOTICE_FAILED) note_failure(ranks, rank, notice.text);
    if (notice.kind == ETUDE_NOTICE_ROLL_CALL)
      world->functions->tell(world, rank, &(etude_notice){.kind = ETUDE_NOTICE_PRESENT});
  }
}

static int count_that_said(const etude_ranks *ranks, int end, etude_notice_kind kind) {
  int count = 0;
  for (int rank = 0; rank < end; rank++) count += has_said(ranks, rank, kind);
  return count;
}

/* Until `wanted` of the ranks below `end` have said it, or the time is up. */
static bool listen_for(etude_ranks *ranks, etude_notice_kind kind, int wanted, int end,
                       double seconds) {
  const double deadline = etude_seconds_now() + seconds;
  for (listen(ranks); count_that_said(ranks, end, kind) < wanted; listen(ranks)) {
    if (etude_seconds_now() > deadline) return false;
    etude_nap();
  }
  return true;
}

etude_status etude_ranks_check(etude_context *ctx) {
  const etude_ranks *ranks = &ctx->ranks;
  if (!ranks->is_broken) return ETUDE_OK;
  return etude_fail(&ctx->error, ETUDE_ERR_DEVICE, "rank %d has failed: %s", ranks->failed_rank,
                    ranks->failure);
}

etude_status etude_ranks_break(etude_context *ctx, etude_status status) {
  etude_ranks *ranks = &ctx->ranks;
  if (!status || !ranks->world) return status;
  etude_communicator *const communicators[] = {ranks->control, ranks->host, ranks->device};
  listen(ranks);
  if (!ranks->is_broken) {
    etude_notice notice = {.kind = ETUDE_NOTICE_FAILED};
    note_failure(ranks, ranks->rank, ctx->error.message);
    memcpy(notice.text, ranks->failure, sizeof notice.text);
    tell_all(ranks, &notice);
    ranks->has_told = true;
  }
  for (size_t i = 0; i < ETUDE_COUNT_OF(communicators); i++)
    if (communicators[i]) communicators[i]->functions->abort(communicators[i]);
  return status;
}

/* Ranks that fail at the same moment all tell, and the lowest of them reports. */
bool etude_ranks_claim_failure(etude_context *ctx) {
  etude_ranks *ranks = &ctx->ranks;
  if (!ranks->has_told || ranks->rank == 0) return ranks->has_told;
  return !listen_for(ranks, ETUDE_NOTICE_FAILED, 1, ranks->rank, FOR_A_RIVAL);
}

void etude_ranks_linger(etude_context *ctx) {
  etude_ranks *ranks = &ctx->ranks;
  tell_all(ranks, &(etude_notice){.kind = ETUDE_NOTICE_LEFT});
  (void)listen_for(ranks, ETUDE_NOTICE_LEFT, ranks->size, ranks->size, FOR_LEAVING);
}

/* Those that wait as well answer. The others are frozen, or busy with something else. */
static etude_status name_the_absent(etude_context *ctx, const char *occasion) {
  etude_ranks *ranks = &ctx->ranks;
  tell_all(ranks, &(etude_notice){.kind = ETUDE_NOTICE_ROLL_CALL});
  ranks->heard[ranks->rank] |= 1 << ETUDE_NOTICE_PRESENT;
  if (listen_for(ranks, ETUDE_NOTICE_PRESENT, ranks->size, ranks->size, FOR_A_ROLL_CALL))
    return etude_fail(&ctx->error, ETUDE_ERR_DEVICE,
                      "the ranks have waited for each other for the dist_timeout of %g s, this one "
                      "at %s; either they are out of step, or the network has failed",
                      ranks->timeout, occasion);

  int absent = 0;
  etude_explain(&ctx->error, "no answer from rank");
  for (int rank = 0; rank < ranks->size; rank++)
    if (!has_said(ranks, rank, ETUDE_NOTICE_PRESENT) && absent++ < MOST_NAMED)
      etude_explain(&ctx->error, "%s%s %d", ctx->error.message, absent > 1 ? "," : "", rank);
  return etude_fail(&ctx->error, ETUDE_ERR_DEVICE, "%s%s within the dist_timeout of %g s, at %s",
                    ctx->error.message, absent > MOST_NAMED ? " and others" : "", ranks->timeout,
                    occasion);
}

static etude_status await(etude_context *ctx, etude_communicator *communicator, size_t allowed,
                          const char *occasion) {
  etude_ranks *ranks = &ctx->ranks;
  double moved_at = etude_seconds_now();
  double sound_at = moved_at;
  for (;;) {
    const uint64_t progress = communicator->progress;
    size_t unfinished = 0;
    ETUDE_TRY(communicator->functions->poll(communicator, &unfinished));
    if (unfinished <= allowed) return ETUDE_OK;

    const double now = etude_seconds_now();
    if (communicator->progress != progress) moved_at = now;
    if (!ranks->is_broken) sound_at = now;
    if (now - sound_at > FOR_A_LAST_PIECE) return etude_ranks_check(ctx);
    if (now - moved_at > BEFORE_LISTENING) listen(ranks);
    if (now - moved_at > ranks->timeout && !ranks->is_broken) return name_the_absent(ctx, occasion);
    etude_pause_polling(now - moved_at);
  }
}

etude_status etude_ranks_await(etude_context *ctx, etude_communicator *communicator,
                               size_t unfinished, const char *occasion) {
  return etude_ranks_break(ctx, await(ctx, communicator, unfinished, occasion));
}
