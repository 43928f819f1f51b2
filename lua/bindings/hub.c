/* What the hub's client, lua/etude/hub/, needs of the network and the system. */
#include "bindings/fields.h"
#include "checkpoint/folder.h"
#include "data/download_exchange.h"
#include "logging/digest.h"

#include <poll.h>

enum { URL = 1, TOKEN, TIMEOUT, SILENCE, PATH, BYTES, PROGRESS };

/* Nothing here can raise: the pushes allocate nothing, and the call is protected. */
static bool report_progress(void *user, int64_t bytes_held) {
  lua_State *L = user;
  lua_pushvalue(L, PROGRESS);
  lua_pushinteger(L, bytes_held);
  if (lua_pcall(L, 1, 0, 0) == LUA_OK) return true;
  lua_pop(L, 1);
  return false;
}

static int http_exchange(lua_State *L) {
  lua_settop(L, PROGRESS);
  const etude_exchange request = {
      .url = etude_lua_check_path(L, URL),
      .token = etude_lua_optional_path(L, TOKEN),
      .timeout_seconds = etude_lua_check_real(L, TIMEOUT),
      .silence_seconds = etude_lua_check_real(L, SILENCE),
      .path = etude_lua_optional_path(L, PATH),
      .bytes = luaL_optinteger(L, BYTES, 0),
      .progress = lua_isnil(L, PROGRESS) ? NULL : report_progress,
      .user = L,
  };
  etude_exchange_answer *answer = lua_newuserdatauv(L, sizeof *answer, 0);
  etude_error error;
  if (etude_exchange_perform(&error, &request, answer)) {
    lua_pushnil(L);
    lua_pushstring(L, error.message);
    return 2;
  }

  lua_newtable(L);
  etude_lua_set_count(L, "status", answer->status);
  etude_lua_set_text(L, "header_lines", answer->headers);
  etude_lua_set_text(L, "redirect", *answer->redirect ? answer->redirect : NULL);
  etude_lua_set_text(L, "problem", answer->broke_off ? error.message : NULL);
  return 1;
}

static int file_digest(lua_State *L) {
  static const char *const kinds[] = {"md5", "sha1", "sha256", NULL};
  const char *path = etude_lua_check_path(L, 1);
  const etude_digest_kind kind = (etude_digest_kind)luaL_checkoption(L, 2, NULL, kinds);
  const char *prefix = luaL_optstring(L, 3, "");
  char digits[ETUDE_MOST_DIGEST_DIGITS + 1];
  etude_lua_check(L,
                  etude_digest_of_file(&etude_lua_context(L)->error, kind, prefix, path, digits));
  lua_pushstring(L, digits);
  return 1;
}

static int prepare_file(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  etude_error error;
  lua_pushstring(L, etude_check_writable(&error, path) ? error.message : NULL);
  return 1;
}

static int pause_for(lua_State *L) {
  const double seconds = etude_lua_check_real(L, 1);
  luaL_argcheck(L, seconds >= 0 && seconds <= 3600, 1, "a pause lasts from 0 to 3600 seconds");
  (void)poll(NULL, 0, (int)(seconds * 1000));
  return 0;
}

void etude_lua_open_hub(lua_State *L) {
  static const luaL_Reg natives[] = {
      {"http_exchange", http_exchange},
      {"file_digest", file_digest},
      {"prepare_file", prepare_file},
      {"pause", pause_for},
      {0},
  };
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
