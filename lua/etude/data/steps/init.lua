---The kinds of native transform: what options each takes, and how they become the parameters of a
---step in engine/images/steps.h. A new kind is one entry in a file of this folder.
local tables = require("etude.tables")

---A transform as plain data: its `name` and its options.
---@alias etude.Step table<string, any>

---The `kind` of an engine's step, and its parameters as numbers or booleans.
---@alias etude.NativeStep table<string, any>

---@class etude.StepKind
---@field positional string[] The options that its constructor takes before the table of the rest.
---@field schema etude.Schema
---@field lower fun(step: etude.Step): etude.NativeStep
---@field is_random? boolean
---Whether samples come out in one size, given whether they came in so. Left out, that stays.
---@field is_uniform? fun(step: etude.Step, before: boolean): boolean

---@type table<string, etude.StepKind>
local kinds = tables.merge(
  require("etude.data.steps.augmentations"),
  require("etude.data.steps.colours"),
  require("etude.data.steps.frames"),
  require("etude.data.steps.sizes")
)

return kinds
