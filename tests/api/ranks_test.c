/* A host that has MPI already. Of its three processes, the first two train together. */
#include "api/support.h"

#include <mpi.h>

static int world_rank(void) {
  int rank = 0;
  assert_int_equal(MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_SUCCESS);
  return rank;
}

static void join_the_first_two(host *self) {
  MPI_Comm team = MPI_COMM_NULL;
  assert_int_equal(MPI_Comm_split(MPI_COMM_WORLD, world_rank() / 2, 0, &team), MPI_SUCCESS);
  assert_ok(self->ctx, etude_join(self->ctx, &team));
  assert_fails(self->ctx, etude_join(self->ctx, &team), ETUDE_ERR_ARGUMENT, "can join once");
  assert_int_equal(MPI_Comm_free(&team), MPI_SUCCESS);
  assert_ok(self->ctx, etude_set(self->ctx, "size", etude_integer_value(world_rank() < 2 ? 2 : 1)));
}

static void a_host_hands_over_its_communicator(void **state) {
  host *self = *state;
  join_the_first_two(self);
  etude_trainer *trainer = run_recipe(
      self, "assert(etude.dist.size() == host.size) return line({ callbacks = { { batch_start = "
            "function(_, state) assert(#state.batch.input == 4 // host.size) end } } })");
  etude_background *background = NULL;
  assert_fails(NULL, etude_background_start(trainer, NULL, &background), ETUDE_ERR_ARGUMENT,
               "a rank cannot");
  assert_ok(self->ctx, etude_trainer_fit(trainer));
  assert_near(number_at(self, WEIGHT), weight_after(10), 1e-6);
}

static void a_failed_step_comes_back_as_a_status_on_the_other_rank(void **state) {
  host *self = *state;
  join_the_first_two(self);
  etude_trainer *trainer =
      run_recipe(self, "return line({ callbacks = { { after_forward = function() "
                       "assert(etude.dist.rank() < 1, 'planned') end } } })");
  if (world_rank() == 0)
    assert_fails(self->ctx, etude_trainer_fit(trainer), ETUDE_ERR_DEVICE,
                 "rank 1 has failed: recipe:1: planned");
  else if (world_rank() == 1)
    assert_fails(self->ctx, etude_trainer_fit(trainer), ETUDE_ERR_SCRIPT, "planned");
  else
    assert_ok(self->ctx, etude_trainer_fit(trainer));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      host_test(a_host_hands_over_its_communicator),
      host_test(a_failed_step_comes_back_as_a_status_on_the_other_rank),
  };
  if (MPI_Init(NULL, NULL) != MPI_SUCCESS) return EXIT_FAILURE;
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  (void)MPI_Finalize();
  return failures;
}
