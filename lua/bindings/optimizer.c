/* The engine's half of an optimizer. etude/optim checks the settings and chooses the groups. */
#include "bindings/optimizer.h"
#include "bindings/fields.h"
#include "bindings/owner.h"

static const char *const TYPE = "etude.NativeOptimizer";

etude_optimizer *etude_lua_check_optimizer(lua_State *L, int index) {
  return etude_lua_check_owned(L, index, TYPE, "optimizer");
}

static int optimizer_open(lua_State *L) {
  const etude_update_rule *rule = etude_find_update_rule(luaL_checkstring(L, 1));
  const lua_Integer groups = luaL_checkinteger(L, 2);
  luaL_argcheck(L, rule, 1, "no such update rule");
  luaL_argcheck(L, groups >= 1 && groups <= INT32_MAX, 2, "not a number of groups");
  etude_optimizer **slot = etude_lua_push_owner(L, TYPE);
  etude_lua_check(L, etude_optimizer_open(etude_lua_context(L), rule, (size_t)groups, slot));
  return 1;
}

static int optimizer_collect(lua_State *L) {
  etude_optimizer_close(etude_lua_context(L), etude_lua_disown(L, TYPE));
  return 0;
}

static size_t check_group(lua_State *L, int index, const etude_optimizer *optimizer) {
  const lua_Integer group = luaL_checkinteger(L, index);
  luaL_argcheck(L, group >= 1 && (size_t)group <= optimizer->group_count, index, "no such group");
  return (size_t)group - 1;
}

/* A setting that the rule does not have is 0. */
static int optimizer_configure(lua_State *L) {
  enum { SETTINGS = 3, BETAS };
  etude_optimizer *optimizer = etude_lua_check_optimizer(L, 1);
  etude_group_settings *group = &optimizer->groups[check_group(L, 2, optimizer)];
  luaL_checktype(L, SETTINGS, LUA_TTABLE);
  lua_settop(L, SETTINGS);
  group->lr = etude_lua_real_field(L, SETTINGS, "lr");
  group->initial_lr = etude_lua_real_field(L, SETTINGS, "initial_lr");
  group->weight_decay = etude_lua_real_field(L, SETTINGS, "weight_decay");
  group->momentum = etude_lua_real_field(L, SETTINGS, "momentum");
  group->dampening = etude_lua_real_field(L, SETTINGS, "dampening");
  group->alpha = etude_lua_real_field(L, SETTINGS, "alpha");
  group->eps = etude_lua_real_field(L, SETTINGS, "eps");
  if (lua_getfield(L, SETTINGS, "betas") == LUA_TTABLE) {
    lua_rawgeti(L, BETAS, 1);
    lua_rawgeti(L, BETAS, 2);
    group->beta1 = lua_tonumber(L, -2);
    group->beta2 = lua_tonumber(L, -1);
  }
  group->nesterov = etude_lua_flag_field(L, SETTINGS, "nesterov");
  group->amsgrad = etude_lua_flag_field(L, SETTINGS, "amsgrad");
  group->centered = etude_lua_flag_field(L, SETTINGS, "centered");
  group->decoupled_weight_decay = etude_lua_flag_field(L, SETTINGS, "decoupled_weight_decay");
  return 0;
}

/* Takes a list of { name, tensor, group, is_only_checked }, which keeps the names alive. */
static int optimizer_bind(lua_State *L) {
  etude_optimizer *optimizer = etude_lua_check_optimizer(L, 1);
  luaL_checktype(L, 2, LUA_TTABLE);
  const size_t count = lua_rawlen(L, 2);
  etude_named_parameter *parameters = lua_newuserdatauv(L, count * sizeof *parameters, 0);
  for (size_t i = 0; i < count; i++) {
    luaL_argcheck(L, lua_rawgeti(L, 2, (lua_Integer)i + 1) == LUA_TTABLE, 2, "not a list of lists");
    luaL_argcheck(L, lua_rawgeti(L, -1, 1) == LUA_TSTRING, 2, "a name is missing");
    lua_rawgeti(L, -2, 2);
    lua_rawgeti(L, -3, 3);
    lua_rawgeti(L, -4, 4);
    parameters[i] = (etude_named_parameter){
        .name = lua_tostring(L, -4),
        .tensor = etude_lua_check_tensor(L, -3),
        .group = check_group(L, lua_gettop(L) - 1, optimizer),
        .is_only_checked = lua_toboolean(L, -1),
    };
    lua_pop(L, 5);
  }
  etude_lua_check(L, etude_optimizer_bind(etude_lua_context(L), optimizer, parameters, count));
  return 0;
}

static int optimizer_zero_grad(lua_State *L) {
  etude_optimizer_zero_grad(etude_lua_context(L), etude_lua_check_optimizer(L, 1));
  return 0;
}

static int optimizer_step(lua_State *L) {
  etude_optimizer *optimizer = etude_lua_check_optimizer(L, 1);
  etude_lua_before_run(L);
  etude_lua_check(L, etude_optimizers_step(etude_lua_context(L), &optimizer, 1));
  return 0;
}

static etude_parameter *check_parameter(lua_State *L, int index, const etude_optimizer *optimizer) {
  const lua_Integer position = luaL_checkinteger(L, index);
  luaL_argcheck(L, position >= 1 && (size_t)position <= optimizer->parameters.count, index,
                "no such parameter");
  return &optimizer->parameters.items[position - 1];
}

/* The live state of the parameter at a position in the bound list, under PyTorch's names. */
static int optimizer_state(lua_State *L) {
  const etude_optimizer *optimizer = etude_lua_check_optimizer(L, 1);
  const etude_parameter *parameter = check_parameter(L, 2, optimizer);
  lua_newtable(L);
  etude_lua_push_held(L, &parameter->steps);
  lua_setfield(L, -2, "step");
  for (int i = 0; i < ETUDE_MAX_MOMENTS && optimizer->rule->moment_names[i]; i++) {
    etude_lua_push_held(L, &parameter->moments[i]);
    lua_setfield(L, -2, optimizer->rule->moment_names[i]);
  }
  return 1;
}

static void adopt_field(lua_State *L, int table, const char *name, etude_tensor **slot,
                        const etude_layout *shape) {
  lua_getfield(L, table, name);
  etude_tensor *tensor = etude_lua_optional_tensor(L, -1);
  luaL_argcheck(L, !tensor || etude_same_shape(&tensor->layout, shape), table, "wrong shape");
  etude_tensor_store(etude_lua_context(L), slot, tensor);
  lua_pop(L, 1);
}

/* The reverse. The tensors themselves become the state, so nothing else may use them. */
static int optimizer_set_state(lua_State *L) {
  enum { STATE = 3 };
  const etude_optimizer *optimizer = etude_lua_check_optimizer(L, 1);
  etude_parameter *parameter = check_parameter(L, 2, optimizer);
  luaL_checktype(L, STATE, LUA_TTABLE);
  adopt_field(L, STATE, "step", &parameter->steps, &(etude_layout){.rank = 0});
  for (int i = 0; i < ETUDE_MAX_MOMENTS && optimizer->rule->moment_names[i]; i++)
    adopt_field(L, STATE, optimizer->rule->moment_names[i], &parameter->moments[i],
                &parameter->tensor->layout);
  return 0;
}

static int optimizer_moment_names(lua_State *L) {
  const etude_update_rule *rule = etude_lua_check_optimizer(L, 1)->rule;
  lua_newtable(L);
  for (int i = 0; i < ETUDE_MAX_MOMENTS && rule->moment_names[i]; i++) {
    lua_pushstring(L, rule->moment_names[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

void etude_lua_open_optimizer(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"__gc", optimizer_collect},
      {"configure", optimizer_configure},
      {"bind", optimizer_bind},
      {"zero_grad", optimizer_zero_grad},
      {"step", optimizer_step},
      {"state", optimizer_state},
      {"set_state", optimizer_set_state},
      {"moment_names", optimizer_moment_names},
      {0},
  };
  etude_lua_define_type(L, TYPE, methods);
  etude_lua_register_with(L, ETUDE_NATIVE, "optimizer", optimizer_open, NULL);
}
