#include "formats/idx.h"

#include "engine/formats/scratch.h"
#include "kernels/base/counting_allocator.h"

#include <sys/stat.h>

/* The bytes of a string literal, without the zero that ends it. */
#define BYTES(literal) (literal), sizeof(literal) - 1

/* Unsigned bytes, 2 x 3. */
static const char plain[] = "\0\0\x08\x02\0\0\0\x02\0\0\0\x03"
                            "\x00\x01\x02\x7F\x80\xFF";

/* The same from `gzip -n`, whole and with the first 7 bytes in a member of their own. */
static const char gzipped[] =
    "\x1F\x8B\x08\x00\x00\x00\x00\x00\x00\x03\x63\x60\xE0\x60\x62\x60\x60\x00\x61\x66"
    "\x06\x46\xA6\xFA\x86\xFF\x00\x5F\xFB\x4F\x0B\x12\x00\x00\x00";
static const char two_members[] =
    "\x1F\x8B\x08\x00\x00\x00\x00\x00\x00\x03\x63\x60\xE0\x60\x62\x60\x60\x00\x00\x34"
    "\x5C\x15\x07\x07\x00\x00\x00\x1F\x8B\x08\x00\x00\x00\x00\x00\x00\x03\x63\x62\x60"
    "\x60\x60\x66\x60\x64\xAA\x6F\xF8\x0F\x00\x20\xAB\x46\xDC\x0B\x00\x00\x00";

/* From `gzip -n`: headers of 1 byte followed by 2, of 3 followed by 2, and of 65536 x 65536. */
static const char gzipped_long[] =
    "\x1F\x8B\x08\x00\x00\x00\x00\x00\x00\x03\x63\x60\xE0\x60\x64\x60\x60\x60\x4C\x4C"
    "\x02\x00\xD2\x48\x80\x48\x0A\x00\x00\x00";
static const char gzipped_short[] =
    "\x1F\x8B\x08\x00\x00\x00\x00\x00\x00\x03\x63\x60\xE0\x60\x64\x60\x60\x60\x4E\x4C"
    "\x02\x00\xBC\x9C\x04\x4B\x0A\x00\x00\x00";
static const char gzipped_boast[] =
    "\x1F\x8B\x08\x00\x00\x00\x00\x00\x00\x03\x63\x60\xE0\x60\x62\x60\x64\x60\x00\xE1"
    "\xC4\x24\x00\x99\xD1\x9A\x7A\x0E\x00\x00\x00";

static etude_idx read_bytes(const char *folder, const char *name, const void *data, size_t bytes) {
  etude_error error = {{0}};
  etude_idx idx = {0};
  const scratch_path path = write_file(folder, name, data, bytes);
  if (etude_idx_read(&etude_system_allocator, &error, path.text, &idx))
    fail_msg("%s", error.message);
  return idx;
}

static void expect_plain_contents(const char *folder, const char *name, const void *data,
                                  size_t bytes) {
  etude_idx idx = read_bytes(folder, name, data, bytes);
  assert_int_equal(idx.type, ETUDE_IDX_UINT8);
  assert_int_equal(idx.rank, 2);
  assert_int_equal(idx.shape[0], 2);
  assert_int_equal(idx.shape[1], 3);
  assert_int_equal(idx.bytes, 6);
  assert_memory_equal(idx.elements, "\x00\x01\x02\x7F\x80\xFF", 6);
  etude_idx_release(&etude_system_allocator, &idx);
}

static void expect_path_refused(const char *path, const char *cause) {
  counts seen = {0};
  const etude_allocator allocator = counting_allocator(&seen);
  etude_error error = {{0}};
  etude_idx idx = {0};
  assert_int_not_equal(etude_idx_read(&allocator, &error, path, &idx), ETUDE_OK);
  assert_mentions(error.message, path);
  assert_mentions(error.message, cause);
  assert_int_equal(seen.live, 0);
  assert_true(seen.last_bytes < 1 << 20); /* the elements are the last thing allocated */
}

static void expect_refused(const char *folder, const void *data, size_t bytes, const char *cause) {
  expect_path_refused(write_file(folder, "bad", data, bytes).text, cause);
}

static void a_plain_file_is_read_whatever_its_name(void **state) {
  expect_plain_contents(*state, "misnamed.gz", BYTES(plain));
}

static void every_type_is_decoded(void **state) {
  static const struct {
    const char *data;
    size_t bytes;
    double first, second;
  } rows[] = {
      {BYTES("\0\0\x08\x01\0\0\0\x02\x07\xFE"), 7, 254},
      {BYTES("\0\0\x09\x01\0\0\0\x02\x07\xFE"), 7, -2},
      {BYTES("\0\0\x0B\x01\0\0\0\x02\x01\x02\xFF\xFE"), 258, -2},
      {BYTES("\0\0\x0C\x01\0\0\0\x02\x01\0\0\x01\x80\0\0\0"), 16777217, -2147483648.0},
      {BYTES("\0\0\x0D\x01\0\0\0\x02\x3F\xC0\0\0\xC1\x20\0\0"), 1.5, -10},
      {BYTES("\0\0\x0E\x01\0\0\0\x02\x3F\xB9\x99\x99\x99\x99\x99\x9A\xC0\0\0\0\0\0\0\0"), 0.1, -2},
  };
  for (size_t i = 0; i < ETUDE_COUNT_OF(rows); i++) {
    etude_idx idx = read_bytes(*state, "typed", rows[i].data, rows[i].bytes);
    assert_true(etude_idx_element(&idx, 0) == rows[i].first);
    assert_true(etude_idx_element(&idx, 1) == rows[i].second);
    etude_idx_release(&etude_system_allocator, &idx);
  }
}

static void a_file_may_hold_no_elements(void **state) {
  etude_idx idx = read_bytes(*state, "empty", BYTES("\0\0\x08\x02\0\0\0\0\0\0\x03\x10"));
  assert_int_equal(idx.shape[1], 784);
  assert_int_equal(idx.bytes, 0);
  etude_idx_release(&etude_system_allocator, &idx);
}

static void a_file_cut_anywhere_is_refused(void **state) {
  for (size_t bytes = 0; bytes < sizeof plain - 1; bytes++)
    expect_refused(*state, plain, bytes, "truncated");
}

static void a_bad_header_is_refused(void **state) {
  expect_refused(*state, BYTES("<html></html>"), "not an IDX file: it starts with the bytes 3c 68");
  expect_refused(*state, BYTES("\0\0\x0A\x01\0\0\0\0"), "not an IDX file");
  expect_refused(*state, BYTES("\0\0\x08\x00\x05"), "gives 0 axes");
  expect_refused(*state, BYTES("\0\0\x08\x09"), "gives 9 axes");
  expect_refused(*state, BYTES("\0\0\x08\x01\0\0\0\x01\x05\x06"), "goes on after the 1 elements");
  expect_refused(*state, BYTES("\0\0\x08\x01\x7F\xFF\xFF\xFF\x05"), "promises 2147483647 elements");
  expect_refused(*state, BYTES("\0\0\x0E\x03\0\0\0\0\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"),
                 "0 x 4294967295 x 4294967295 elements, more than any file can hold");
}

static void only_a_regular_file_is_read(void **state) {
  expect_path_refused(path_in(*state, "absent").text, "No such file");
  expect_path_refused(*state, "a folder");
  const scratch_path pipe = path_in(*state, "pipe");
  assert_int_equal(mkfifo(pipe.text, 0600), 0);
  expect_path_refused(pipe.text, "a pipe");
}

static void gzip_is_known_by_its_contents(void **state) {
  if (!WITH_ZLIB) {
    expect_refused(*state, BYTES(gzipped), "built without zlib");
    return;
  }
  expect_plain_contents(*state, "no-suffix", BYTES(gzipped));
  expect_plain_contents(*state, "joined", BYTES(two_members));
  expect_plain_contents(*state, "padded", gzipped, sizeof gzipped);
}

static void bad_gzip_is_refused(void **state) {
  if (!WITH_ZLIB) skip();
  for (size_t bytes = 0; bytes < sizeof gzipped - 1; bytes++)
    expect_refused(*state, gzipped, bytes, "truncated");

  char flipped[sizeof gzipped - 1];
  memcpy(flipped, gzipped, sizeof flipped);
  flipped[sizeof flipped - 8] ^= 1; /* in the checksum */
  expect_refused(*state, flipped, sizeof flipped, "damaged");

  expect_refused(*state, BYTES(gzipped_long), "goes on after");
  expect_refused(*state, BYTES(gzipped_short), "only 2 bytes follow");
  expect_refused(*state, BYTES(gzipped_boast), "too small to hold them");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(a_plain_file_is_read_whatever_its_name),
      scratch_test(every_type_is_decoded),
      scratch_test(a_file_may_hold_no_elements),
      scratch_test(a_file_cut_anywhere_is_refused),
      scratch_test(a_bad_header_is_refused),
      scratch_test(only_a_regular_file_is_read),
      scratch_test(gzip_is_known_by_its_contents),
      scratch_test(bad_gzip_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
