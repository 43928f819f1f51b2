/* Downloads from files, and from a server that the test starts on the loopback address. */
#include "data/download.h"

#include "engine/formats/scratch.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

/* Of "abc", from FIPS 180-2. */
static const char abc_sha256[] = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

#define REPLY(status, rest) "HTTP/1.1 " status "\r\nConnection: close\r\n" rest
#define REDIRECT(to) REPLY("302 Found", "Location: " to "\r\nContent-Length: 0\r\n\r\n")

static const struct {
  const char *request, *reply;
} routes[] = {
    {"GET /abc ", REPLY("200 OK", "Content-Length: 3\r\n\r\nabc")},
    {"GET /wrong ", REPLY("200 OK", "Content-Length: 3\r\n\r\nabd")},
    {"GET /long ", REPLY("200 OK", "\r\nabcd")},
    {"GET /cut ", REPLY("200 OK", "Content-Length: 3\r\n\r\nab")},
    {"GET /missing ", REPLY("404 Not Found", "Content-Length: 0\r\n\r\n")},
    {"GET /moved ", REDIRECT("/abc")},
    {"GET /loop ", REDIRECT("/loop")},
    {"GET /to-file ", REDIRECT("file:///dev/null")},
};

static struct {
  int listener;
  pthread_t thread;
  char url[64];
} server;

/* Any other request is met with silence, until the client hangs up. */
static void answer(int client) {
  char request[4096] = {0};
  for (size_t used = 0; !strstr(request, "\r\n\r\n"); used++)
    if (used + 1 == sizeof request || read(client, request + used, 1) != 1) return;
  for (size_t i = 0; i < ETUDE_COUNT_OF(routes); i++) {
    if (strncmp(request, routes[i].request, strlen(routes[i].request)) != 0) continue;
    (void)send(client, routes[i].reply, strlen(routes[i].reply), MSG_NOSIGNAL);
    return;
  }
  while (read(client, request, sizeof request) > 0) continue;
}

static void *serve(void *unused) {
  for (int client = 0; (client = accept(server.listener, NULL, NULL)) >= 0; (void)close(client))
    answer(client);
  return unused;
}

static int start_server(void **state) {
  (void)state;
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t length = sizeof address;
  server.listener = socket(AF_INET, SOCK_STREAM, 0);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the server's thread has not started
  if (setenv("no_proxy", "*", 1) || server.listener < 0 ||
      bind(server.listener, (struct sockaddr *)&address, length) || listen(server.listener, 4) ||
      getsockname(server.listener, (struct sockaddr *)&address, &length))
    return -1;
  (void)snprintf(server.url, sizeof server.url, "http://127.0.0.1:%d", ntohs(address.sin_port));
  return pthread_create(&server.thread, NULL, serve, NULL);
}

static int stop_server(void **state) {
  (void)state;
  (void)shutdown(server.listener, SHUT_RDWR);
  return pthread_join(server.thread, NULL) || close(server.listener);
}

static void expect_contents(const char *path, const char *expected) {
  char contents[16] = {0};
  FILE *file = fopen(path, "rb");
  assert_non_null(file);
  assert_int_equal(fread(contents, 1, sizeof contents - 1, file), strlen(expected));
  assert_int_equal(fclose(file), 0);
  assert_string_equal(contents, expected);
}

static int count_files(const char *path) {
  int count = 0;
  DIR *folder = opendir(path);
  for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));)
    count += entry->d_name[0] != '.';
  if (folder) (void)closedir(folder);
  return count;
}

static void expect_saved(const char *folder, const char *url) {
  etude_error error;
  const scratch_path path = path_in(folder, "new/folders/saved");
  if (etude_download(&error, &(etude_download_request){url, path.text, abc_sha256, 3, 60}))
    fail_msg("%s", error.message);
  expect_contents(path.text, "abc");
  assert_int_equal(count_files(path_in(folder, "new/folders").text), 1);
}

static void expect_refused(const char *folder, const char *route, double seconds,
                           const char *cause) {
  etude_error error;
  const scratch_path url = path_in(server.url, route);
  const scratch_path path = write_file(folder, "kept", "old", 3);
  const etude_download_request request = {url.text, path.text, abc_sha256, 3, seconds};
  assert_int_not_equal(etude_download(&error, &request), ETUDE_OK);
  assert_mentions(error.message, url.text);
  assert_mentions(error.message, cause);
  expect_contents(path.text, "old");
  assert_int_equal(count_files(folder), 1);
}

static void a_file_url_is_copied(void **state) {
  if (!WITH_CURL) skip();
  expect_saved(*state, path_in("file://", write_file(*state, "source", "abc", 3).text + 1).text);
}

static void a_redirect_is_followed(void **state) {
  if (!WITH_CURL) skip();
  expect_saved(*state, path_in(server.url, "moved").text);
}

static void a_failure_changes_nothing(void **state) {
  if (!WITH_CURL) {
    expect_refused(*state, "abc", 60, "ETUDE_WITH_CURL=OFF");
    return;
  }
  expect_refused(*state, "wrong", 60, abc_sha256);
  expect_refused(*state, "long", 60, "larger than the 3 bytes");
  expect_refused(*state, "cut", 60, "bytes");
  expect_refused(*state, "missing", 60, "404");
  expect_refused(*state, "loop", 60, "redirects");
  expect_refused(*state, "to-file", 60, "Protocol \"file\"");
  expect_refused(*state, "silent", 0.1, "timed out");
}

static void a_place_that_cannot_be_written_is_named(void **state) {
  if (!WITH_CURL) skip();
  etude_error error;
  const scratch_path url = path_in(server.url, "abc");
  const scratch_path path = path_in(write_file(*state, "file", "", 0).text, "below");
  const etude_download_request request = {url.text, path.text, abc_sha256, 3, 60};
  assert_int_equal(etude_download(&error, &request), ETUDE_ERR_IO);
  assert_mentions(error.message, "file/below: cannot create it: Not a directory");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(a_file_url_is_copied),
      scratch_test(a_redirect_is_followed),
      scratch_test(a_failure_changes_nothing),
      scratch_test(a_place_that_cannot_be_written_is_named),
  };
  return cmocka_run_group_tests(tests, start_server, stop_server);
}
