#ifndef ETUDE_LUA_OPTIMIZER_H
#define ETUDE_LUA_OPTIMIZER_H

#include "bindings/binding.h"
#include "optim/optimizer.h"

etude_optimizer *etude_lua_check_optimizer(lua_State *L, int index);

#endif
