/* Outboxes, which do the loggers' writing on other threads. */
#include "bindings/owner.h"

#include "logging/attachments.h"
#include "logging/http.h"
#include "logging/log_file.h"

#include <sys/stat.h>

#define OUTBOX_TYPE "etude.Outbox"

enum { CLOSING_SECONDS = 5 };

static int open_log_file(lua_State *L) {
  etude_error *error = &etude_lua_context(L)->error;
  const char *path = etude_lua_check_path(L, 1);
  etude_outbox **slot = etude_lua_push_owner(L, OUTBOX_TYPE);
  etude_recipient *recipient = NULL;
  etude_lua_check(L, etude_log_file_open(error, path, &recipient));
  etude_lua_check(L, etude_outbox_open(error, recipient, slot));
  return 1;
}

static int open_outbox(lua_State *L, etude_status (*open)(etude_error *, etude_recipient **)) {
  etude_error *error = &etude_lua_context(L)->error;
  etude_outbox **slot = etude_lua_push_owner(L, OUTBOX_TYPE);
  etude_recipient *recipient = NULL;
  etude_lua_check(L, open(error, &recipient));
  etude_lua_check(L, etude_outbox_open(error, recipient, slot));
  return 1;
}

static int open_attachments(lua_State *L) {
  return open_outbox(L, etude_attachments_open);
}

static int open_http(lua_State *L) {
  return open_outbox(L, etude_http_open);
}

/* 0 for all but a regular file, since opening a pipe to look could wait for ever. */
static int log_file_bytes(lua_State *L) {
  struct stat facts;
  const bool is_file = stat(etude_lua_check_path(L, 1), &facts) == 0 && S_ISREG(facts.st_mode);
  lua_pushinteger(L, is_file ? facts.st_size : 0);
  return 1;
}

/* NULL once it is closed. A logger may be finalized after its outbox, so that is no error. */
static etude_outbox *to_outbox(lua_State *L) {
  return *(etude_outbox **)luaL_checkudata(L, 1, OUTBOX_TYPE);
}

static int post(lua_State *L) {
  static const char *const kinds[] = {
      [ETUDE_MESSAGE_APPEND] = "append",
      [ETUDE_LOG_CUT] = "cut",
      [ETUDE_LOG_SYNC] = "sync",
      [ETUDE_LOG_RETITLE] = "retitle",
      [ETUDE_ATTACHMENT_STORE] = "store",
      [ETUDE_ATTACHMENT_COPY] = "copy",
      "request",
      NULL,
  };
  etude_outbox *outbox = to_outbox(L);
  etude_message message = {.kind = luaL_checkoption(L, 2, NULL, kinds),
                           .number = luaL_optinteger(L, 4, 0)};
  message.data = luaL_optlstring(L, 3, "", &message.bytes);
  lua_pushboolean(L, outbox && etude_outbox_post(outbox, &message));
  lua_pushstring(L, outbox ? etude_outbox_failure(outbox) : NULL);
  return 2;
}

static int flush(lua_State *L) {
  etude_outbox *outbox = to_outbox(L);
  const double seconds = luaL_checknumber(L, 2);
  lua_pushboolean(L, !outbox || etude_outbox_flush(outbox, seconds));
  lua_pushstring(L, outbox ? etude_outbox_failure(outbox) : NULL);
  return 2;
}

static int take_replies(lua_State *L) {
  etude_outbox *outbox = to_outbox(L);
  const etude_reply *replies = outbox ? etude_outbox_replies(outbox) : NULL;
  if (!replies) return 0;
  lua_pushlstring(L, replies->items, replies->count);
  etude_outbox_drop_replies(outbox);
  return 1;
}

static int close_outbox(lua_State *L) {
  const double seconds = luaL_optnumber(L, 2, CLOSING_SECONDS);
  etude_outbox_close(etude_lua_disown(L, OUTBOX_TYPE), seconds);
  return 0;
}

void etude_lua_open_logging(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"post", post},          {"flush", flush},       {"take_replies", take_replies},
      {"close", close_outbox}, {"__gc", close_outbox}, {0},
  };
  static const luaL_Reg natives[] = {
      {"open_log_file", open_log_file},
      {"open_attachments", open_attachments},
      {"open_http", open_http},
      {"log_file_bytes", log_file_bytes},
      {0},
  };
  etude_lua_define_type(L, OUTBOX_TYPE, methods);
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
