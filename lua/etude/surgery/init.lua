---The module `etude.surgery`: changing a model's layers, and keeping a record of it as data.
local history = require("etude.surgery.history")
local mixins = require("etude.surgery.mixins")
local modules = require("etude.surgery.modules")
local native = require("etude.native")
local recorded = require("etude.surgery.recorded")
local replace = require("etude.surgery.replace")

return {
  replace = native.keeping_caller(replace),
  adopt = mixins.adopt,

  mixin = mixins.define,
  extend = mixins.extend,
  retract = mixins.retract,
  mixins = mixins.of,
  has = mixins.has,
  with = mixins.with,
  whole_weight = modules.whole_weight,

  define = recorded.define,
  record = history.record,
  replay = native.keeping_caller(recorded.replay),
  forget = history.forget,
}
