#include "tokenizer/tokenizer.h"

#include "base/random.h"
#include "engine/formats/scratch.h"
#include "support/rationed_allocator.h"

#include <pthread.h>

enum { TEXT_BYTES = 4000, THREADS = 4 };

static const char PATTERNED[] =
    "{\"normalizer\": {\"type\": \"NFC\"}, \"added_tokens\": [{\"content\": \"<e>\"}],"
    " \"pre_tokenizer\": {\"type\": \"Sequence\", \"pretokenizers\": ["
    "  {\"type\": \"Split\", \"pattern\": {\"Regex\": \" ?\\\\p{L}+\"}, \"behavior\": "
    "\"Isolated\"},"
    "  {\"type\": \"ByteLevel\", \"add_prefix_space\": false, \"use_regex\": false}]},"
    " \"model\": {\"vocab\": {\"a\": 0, \"b\": 1, \"Ġ\": 2, \"bĠ\": 3, \"Ġa\": 4, \"ab\": 5,"
    "  \"Ċ\": 6, \"ĊĠ\": 7}, \"merges\": [\"b Ġ\", \"Ġ a\", \"a b\", \"Ċ Ġ\"]}}";
static const char VOCAB[] = "[UNK]\n[CLS]\n[SEP]\na\nb\n##a\n##b\nab\n'\n";

typedef enum kind { TRAINED, WITH_PATTERN, WORDPIECE, KINDS } kind;

static etude_span random_text(char room[TEXT_BYTES]) {
  static const char *const parts[] = {"a", "b", "ab", " ", " ", "\n", "'s", "é", "\u0301", "<e>"};
  size_t bytes = 0;
  for (uint64_t i = 0; bytes + 4 < TEXT_BYTES; i++) {
    const char *part = parts[etude_bits_below(etude_hash(1, i), ETUDE_COUNT_OF(parts))];
    while (*part) room[bytes++] = *part++;
  }
  return (etude_span){room, bytes};
}

static etude_status make(const etude_allocator *allocator, const char *folder, kind which,
                         etude_tokenizer **out) {
  etude_error error;
  if (which == WITH_PATTERN) {
    const scratch_path path = write_file(folder, "tokenizer.json", PATTERNED, strlen(PATTERNED));
    const etude_tokenizer_files files = {.tokenizer = path.text};
    return etude_tokenizer_load(allocator, &error, &files, out);
  }
  if (which == WORDPIECE) {
    const scratch_path path = write_file(folder, "vocab.txt", VOCAB, strlen(VOCAB));
    const etude_tokenizer_files files = {.vocab = path.text};
    return etude_tokenizer_load(allocator, &error, &files, out);
  }
  char room[TEXT_BYTES];
  const etude_span text = random_text(room);
  const scratch_path path = write_file(folder, "text.txt", text.text, text.bytes);
  const etude_training_request request = {
      .paths = (const char *[]){path.text},
      .path_count = 1,
      .special_tokens = &(etude_span){"<e>", 3},
      .special_count = 1,
      .vocab_size = 330,
  };
  return etude_tokenizer_train(allocator, &error, &request, out);
}

/* Folds the text's ids into *hash. */
static etude_status hash_ids(etude_encoder *encoder, etude_span text, uint64_t *hash) {
  etude_error error;
  etude_tokens tokens;
  const etude_encode_request request = {.text = text, .bare = true};
  ETUDE_TRY(etude_encode(encoder, &error, &request, &tokens));
  for (size_t i = 0; i < tokens.count; i++) *hash = etude_hash(*hash, (uint64_t)tokens.ids[i]);
  return ETUDE_OK;
}

typedef struct job {
  etude_tokenizer *tokenizer; /* which the job releases */
  etude_status status;
  uint64_t hash;
} job;

static void *run_job(void *argument) {
  job *self = argument;
  char room[TEXT_BYTES];
  etude_error error;
  etude_encoder *encoder = NULL;
  self->status = etude_encoder_open(self->tokenizer, &error, &encoder);
  etude_tokenizer_release(self->tokenizer);
  if (!self->status) self->status = hash_ids(encoder, random_text(room), &self->hash);
  etude_encoder_close(encoder);
  return NULL;
}

static void threads_share_a_tokenizer(void **state) {
  for (kind which = 0; which < KINDS; which++) {
    job alone = {0};
    assert_int_equal(make(&etude_system_allocator, *state, which, &alone.tokenizer), ETUDE_OK);
    job jobs[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
      jobs[i] = (job){etude_tokenizer_retain(alone.tokenizer), 0, 0};
    run_job(&alone);
    assert_int_not_equal(alone.hash, 0);
    for (int i = 0; i < THREADS; i++)
      assert_int_equal(pthread_create(&threads[i], NULL, run_job, &jobs[i]), 0);
    for (int i = 0; i < THREADS; i++) {
      assert_int_equal(pthread_join(threads[i], NULL), 0);
      assert_int_equal(jobs[i].hash, alone.hash);
    }
  }
}

static void parts_give_the_ids_of_the_whole(void **state) {
  char room[TEXT_BYTES];
  const etude_span text = random_text(room);
  for (kind which = 0; which < KINDS; which++) {
    etude_error error;
    etude_tokenizer *tokenizer = NULL;
    etude_encoder *encoder = NULL;
    assert_int_equal(make(&etude_system_allocator, *state, which, &tokenizer), ETUDE_OK);
    assert_int_equal(etude_encoder_open(tokenizer, &error, &encoder), ETUDE_OK);
    uint64_t whole = 0;
    assert_int_equal(hash_ids(encoder, text, &whole), ETUDE_OK);

    uint64_t in_parts = 0;
    size_t done = 0;
    int cuts = 0;
    for (size_t read = 1; read <= text.bytes; read++) {
      etude_span part = {text.text + done, read - done};
      if (read < text.bytes) part.bytes = etude_tokenizer_last_cut(tokenizer, part);
      assert_int_equal(hash_ids(encoder, part, &in_parts), ETUDE_OK);
      done += part.bytes;
      cuts += part.bytes > 0;
    }
    assert_int_equal(in_parts, whole);
    assert_true(cuts > 20);
    etude_encoder_close(encoder);
    etude_tokenizer_release(tokenizer);
  }
}

static void running_out_of_memory_anywhere_leaks_nothing(void **state) {
  for (kind which = 0; which < KINDS; which++) {
    job attempt = {.status = ETUDE_ERR_MEMORY};
    int allowed = 0;
    for (; attempt.status == ETUDE_ERR_MEMORY; allowed++) {
      ration memory = {.left = allowed};
      const etude_allocator allocator = rationed_allocator(&memory);
      attempt.status = make(&allocator, *state, which, &attempt.tokenizer);
      if (!attempt.status) run_job(&attempt);
      assert_int_equal(memory.live, 0);
    }
    assert_int_equal(attempt.status, ETUDE_OK);
    assert_true(allowed > 10);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(threads_share_a_tokenizer),
      scratch_test(parts_give_the_ids_of_the_whole),
      scratch_test(running_out_of_memory_anywhere_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
