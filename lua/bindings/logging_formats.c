/* The parts of log formats that would be slow in Lua. */
#include "bindings/binding.h"

#include "formats/crc32.h"
#include "logging/digest.h"
#include "logging/encoding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NAMES_ON_STACK = 64 };

typedef struct entry {
  const char *name; /* its table keeps it alive */
  size_t bytes;
  lua_Integer place;
} entry;

static int log_number(lua_State *L) {
  const double value = luaL_checknumber(L, 1);
  char text[ETUDE_NUMBER_BYTES];
  if (lua_isinteger(L, 1) && fabs(value) >= 1e15)
    lua_pushfstring(L, "%I", lua_tointeger(L, 1));
  else
    lua_pushlstring(L, text, etude_format_number(text, value));
  return 1;
}

/* A name may hold a zero byte. */
static int compare_names(const void *a, const void *b) {
  const entry *first = a, *second = b;
  const size_t shared = first->bytes < second->bytes ? first->bytes : second->bytes;
  const int order = memcmp(first->name, second->name, shared);
  return order ? order : (first->bytes > shared) - (second->bytes > shared);
}

/* In the order of their bytes, whatever the locale. Returns nothing if a key is no string. */
static int log_names(lua_State *L) {
  enum { MAP = 1, FOUND };
  luaL_checktype(L, MAP, LUA_TTABLE);
  lua_settop(L, MAP);
  int count = 0;
  for (lua_pushnil(L); lua_next(L, MAP); lua_pop(L, 1), count++)
    if (lua_type(L, -2) != LUA_TSTRING) return 0;

  lua_createtable(L, count, 0);
  entry few[NAMES_ON_STACK];
  entry *entries =
      count <= NAMES_ON_STACK ? few : lua_newuserdatauv(L, (size_t)count * sizeof(entry), 0);
  int found = 0;
  for (lua_pushnil(L); found < count && lua_next(L, MAP); found++) {
    lua_copy(L, -2, -1);
    entries[found] = (entry){lua_tostring(L, -1), lua_rawlen(L, -1), found + 1};
    lua_rawseti(L, FOUND, found + 1);
  }
  qsort(entries, (size_t)found, sizeof(entry), compare_names);

  lua_createtable(L, found, 0);
  for (int i = 0; i < found; i++) {
    lua_rawgeti(L, FOUND, entries[i].place);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

typedef struct labelled {
  const char *name, *label; /* the table and the stack keep them alive */
  size_t label_bytes;
  double value;
} labelled;

/* Leaves each label on the stack. -1 if there is anything but a few ordinary numbers by name. */
static int collect_sorted(lua_State *L, int values, int labels, labelled *sorted) {
  int count = 0;
  for (lua_pushnil(L); lua_next(L, values); count++) {
    const bool is_plain = lua_type(L, -2) == LUA_TSTRING && lua_type(L, -1) == LUA_TNUMBER;
    if (!is_plain || count == NAMES_ON_STACK || !(fabs(lua_tonumber(L, -1)) < 1e15)) return -1;
    labelled next = {.name = lua_tostring(L, -2), .value = lua_tonumber(L, -1)};
    lua_copy(L, -2, -1);
    lua_gettable(L, labels);
    next.label = luaL_checklstring(L, -1, &next.label_bytes);
    lua_insert(L, -2);

    int place = count;
    for (; place > 0 && strcmp(sorted[place - 1].name, next.name) > 0; place--)
      sorted[place] = sorted[place - 1];
    sorted[place] = next;
  }
  return count;
}

static void add_float32(luaL_Buffer *buffer, double value) {
  const float narrow = (float)value;
  uint32_t bits = 0;
  memcpy(&bits, &narrow, sizeof bits);
  for (int shift = 0; shift < 32; shift += 8) luaL_addchar(buffer, (char)(bits >> shift));
}

/* What a logger writes at nearly every step, without a Lua string for each part. */
static int log_join(lua_State *L) {
  enum { VALUES = 1, LABELS, BEFORE, AFTER, BINARY };
  luaL_checktype(L, VALUES, LUA_TTABLE);
  size_t before_bytes = 0;
  size_t after_bytes = 0;
  const char *before = luaL_checklstring(L, BEFORE, &before_bytes);
  const char *after = luaL_checklstring(L, AFTER, &after_bytes);
  const bool binary = lua_toboolean(L, BINARY);
  luaL_checkstack(L, NAMES_ON_STACK + LUA_MINSTACK, NULL);
  labelled sorted[NAMES_ON_STACK];
  const int count = collect_sorted(L, VALUES, LABELS, sorted);
  if (count < 0) return 0;

  luaL_Buffer buffer;
  luaL_buffinit(L, &buffer);
  for (int i = 0; i < count; i++) {
    char text[ETUDE_NUMBER_BYTES];
    luaL_addlstring(&buffer, before, before_bytes);
    luaL_addlstring(&buffer, sorted[i].label, sorted[i].label_bytes);
    if (binary)
      add_float32(&buffer, sorted[i].value);
    else
      luaL_addlstring(&buffer, text, etude_format_number(text, sorted[i].value));
    luaL_addlstring(&buffer, after, after_bytes);
  }
  luaL_pushresult(&buffer);
  return 1;
}

static int push_crc(lua_State *L, uint32_t (*extend)(uint32_t, const void *, size_t)) {
  size_t bytes = 0;
  const char *data = luaL_checklstring(L, 1, &bytes);
  lua_pushinteger(L, extend(0, data, bytes));
  return 1;
}

static int log_crc32(lua_State *L) {
  return push_crc(L, etude_crc32);
}

static int log_crc32c(lua_State *L) {
  return push_crc(L, etude_crc32c);
}

static int log_md5(lua_State *L) {
  size_t bytes = 0;
  const char *data = luaL_checklstring(L, 1, &bytes);
  char digits[ETUDE_MD5_DIGITS + 1];
  etude_lua_check(L, etude_md5(&etude_lua_context(L)->error, data, bytes, digits));
  lua_pushstring(L, digits);
  return 1;
}

static int log_deflate(lua_State *L) {
  size_t bytes = 0;
  const char *data = luaL_checklstring(L, 1, &bytes);
  uint8_t *stream = lua_newuserdatauv(L, etude_deflate_bound(bytes), 0);
  lua_pushlstring(L, (const char *)stream, etude_deflate(stream, (const uint8_t *)data, bytes));
  return 1;
}

static int log_elements(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  char *elements = lua_newuserdatauv(L, etude_tensor_bytes(x), 0);
  etude_lua_download(L, x, elements);
  lua_pushlstring(L, elements, etude_tensor_bytes(x));
  return 1;
}

static int log_date(lua_State *L) {
  struct timespec now;
  (void)clock_gettime(CLOCK_REALTIME, &now);
  lua_pushnumber(L, (double)now.tv_sec + (double)now.tv_nsec * 1e-9);
  return 1;
}

void etude_lua_open_log_formats(lua_State *L) {
  static const luaL_Reg natives[] = {
      {"log_number", log_number},   {"log_names", log_names},
      {"log_crc32", log_crc32},     {"log_crc32c", log_crc32c},
      {"log_join", log_join},       {"log_md5", log_md5},
      {"log_deflate", log_deflate}, {"log_elements", log_elements},
      {"log_date", log_date},       {0},
  };
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
