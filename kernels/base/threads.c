/* No lock is ever held, so a worker that loses its core delays only a part that it has begun. */
#include "base/threads.h"

#include "base/background.h"

#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

enum {
  SPIN_NANOSECONDS = 150000, /* outlasts the gaps between the jobs of one step */
  SPINS_PER_CLOCK_READING = 32,
  APART = 128, /* processors fetch cache lines in pairs */
};

/** Where threads sleep. Whoever takes another's ticket owes the semaphore one post. */
typedef struct sleepers {
  atomic_int tickets;
  sem_t wakeups;
} sleepers;

typedef struct worker {
  etude_threads *pool;
  pthread_t thread;
  int number;
} worker;

struct etude_threads { /* NOLINT(clang-analyzer-optin.performance.Padding): against false sharing */
  /* A job cannot end while a part is claimed, so only then may a worker read the plain fields. */
  alignas(APART) _Atomic int64_t unclaimed;
  atomic_bool closing;
  int64_t parts;
  etude_part *part;
  void *job;

  alignas(APART) _Atomic int64_t unfinished;

  alignas(APART) sleepers idle_workers;
  sleepers waiting_caller;
  const etude_allocator *allocator;
  int count, running;
  bool started;
  bool spins; /* not where a spinning thread would take the core of one with work */
  worker workers[];
};

typedef bool condition(etude_threads *pool);

static bool workers_are_wanted(etude_threads *pool) {
  return atomic_load(&pool->unclaimed) > 0 || atomic_load(&pool->closing);
}

static bool job_is_done(etude_threads *pool) {
  return atomic_load(&pool->unfinished) == 0;
}

static void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

static bool spin_until(condition *holds, etude_threads *pool) {
  if (holds(pool)) return true;
  if (!pool->spins) return false;
  const int64_t deadline = etude_nanoseconds_now() + SPIN_NANOSECONDS;
  do {
    for (int spin = 0; spin < SPINS_PER_CLOCK_READING; spin++) {
      relax();
      if (holds(pool)) return true;
    }
  } while (etude_nanoseconds_now() < deadline);
  return false;
}

static bool take_ticket(sleepers *group) {
  int tickets = atomic_load(&group->tickets);
  while (tickets > 0)
    if (atomic_compare_exchange_weak(&group->tickets, &tickets, tickets - 1)) return true;
  return false;
}

static void wake(sleepers *group, int64_t count) {
  for (; count > 0 && take_ticket(group); count--) (void)sem_post(&group->wakeups);
}

/* A thread that wakes too late for one job spins again, and so is in time for the next. */
static void wait_until(condition *holds, etude_threads *pool, sleepers *group) {
  while (!spin_until(holds, pool)) {
    /* The ticket comes before the last look, so a waker sees the one or we see its change. */
    atomic_fetch_add(&group->tickets, 1);
    if (holds(pool) && take_ticket(group)) return;
    while (sem_wait(&group->wakeups) != 0) continue; /* a signal interrupted the caller */
  }
}

/* Returns whether this thread finished the job. */
static bool do_parts(etude_threads *pool, int number) {
  int64_t done = 0;
  for (int64_t left = 0; (left = atomic_fetch_sub(&pool->unclaimed, 1)) > 0; done++)
    pool->part(pool->job, pool->parts - left, number);
  return done > 0 && atomic_fetch_sub(&pool->unfinished, done) == done;
}

static void *serve(void *argument) {
  const worker *self = argument;
  etude_threads *pool = self->pool;
  (void)pthread_setname_np(pthread_self(), "etude-compute");
  while (!atomic_load(&pool->closing)) {
    if (do_parts(pool, self->number)) wake(&pool->waiting_caller, 1);
    wait_until(workers_are_wanted, pool, &pool->idle_workers);
  }
  return NULL;
}

/* If the system refuses a thread, those that we have do its share. */
static void start_workers(etude_threads *pool) {
  pool->spins = pool->count <= etude_usable_cores();
  for (; pool->running < pool->count - 1; pool->running++) {
    worker *next = &pool->workers[pool->running];
    *next = (worker){.pool = pool, .number = pool->running + 1};
    if (!etude_start_background(&next->thread, serve, next)) break;
  }
  pool->started = true;
}

etude_status etude_threads_open(const etude_allocator *allocator, etude_error *error, int count,
                                etude_threads **out) {
  if (count < 1 || count > ETUDE_MAX_THREADS)
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "the number of threads must be from 1 to %d, but it is %d", ETUDE_MAX_THREADS,
                      count);
  const size_t bytes = sizeof(etude_threads) + (size_t)(count - 1) * sizeof(worker);
  etude_threads *pool = etude_allocate_aligned(allocator, bytes, alignof(etude_threads));
  if (!pool) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for the thread pool");

  memset(pool, 0, bytes);
  pool->allocator = allocator;
  pool->count = count;
  (void)sem_init(&pool->idle_workers.wakeups, 0, 0);
  (void)sem_init(&pool->waiting_caller.wakeups, 0, 0);
  *out = pool;
  return ETUDE_OK;
}

void etude_threads_close(etude_threads *threads) {
  if (!threads) return;
  atomic_store(&threads->closing, true);
  wake(&threads->idle_workers, threads->running);
  for (int i = 0; i < threads->running; i++) (void)pthread_join(threads->workers[i].thread, NULL);
  (void)sem_destroy(&threads->idle_workers.wakeups);
  (void)sem_destroy(&threads->waiting_caller.wakeups);
  etude_free(threads->allocator, threads);
}

int etude_threads_count(const etude_threads *threads) {
  return threads->count;
}

void etude_threads_run(etude_threads *threads, int64_t parts, etude_part *part, void *job) {
  if (parts <= 1 || threads->count == 1) {
    for (int64_t index = 0; index < parts; index++) part(job, index, 0);
    return;
  }
  if (!threads->started) start_workers(threads);

  atomic_store_explicit(&threads->unfinished, parts, memory_order_relaxed);
  threads->parts = parts;
  threads->part = part;
  threads->job = job;
  atomic_store(&threads->unclaimed, parts);
  wake(&threads->idle_workers, parts - 1);
  if (!do_parts(threads, 0)) wait_until(job_is_done, threads, &threads->waiting_caller);
}
