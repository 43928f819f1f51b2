---A forward pass as data, with the tensors that it needs. Call it like the model that it came from.
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")

---A size, or a number among the arguments: itself, or plus + batch * B + length * T + both * B * T.
---A float's formula has `real` in place of `plus`.
---@alias etude.Formula number|table<string, number|string>

---@class etude.ProgramValue
---@field name string
---@field type etude.Dtype
---@field shape? etude.Formula[] None for a single number.

---@class etude.Instruction: etude.ProgramValue
---@field op string
---@field arguments (string|false|etude.Formula)[] Names of values, false for none, and numbers.

---@class etude.ProgramDescription
---@field version integer
---@field inputs etude.ProgramValue[]
---@field constants etude.ProgramValue[]
---@field instructions etude.Instruction[]
---@field outputs { name: string, value: string }[]

---@class etude.Program: etude.Object
---@field json string
---@field constants table<string, etude.Tensor>
---@field inputs string[] The fields that a batch must have.
---@field outputs string[]
---@field private _native etude.NativeProgram
---@overload fun(json: string, constants: table<string, etude.Tensor>, origin?: string): etude.Program
local Program = class.new("Program")

---The name of an output that was not in a table.
Program.SOLE_OUTPUT = "output"

---@param json string
---@param constants table<string, etude.Tensor>
---@param origin? string For messages.
function Program:init(json, constants, origin)
  local opened, problem = native.open_program(json)
  if not opened then
    errors.fail("%s %s", origin or "the program", problem)
  end
  self._native = opened --[[@as etude.NativeProgram]]
  self.json, self.constants = json, constants
  self.inputs, self.outputs = self._native:names("input"), self._native:names("output")
end

---@return etude.ProgramDescription
function Program:description()
  return (native.parse_checkpoint_json(self.json))
end

---@param batch etude.Batch|etude.Tensor
---@return any outputs A tensor, or a table of them by name.
function Program:__call(batch)
  batch = native.functions.is_tensor(batch) and { input = batch } or batch
  if type(batch) ~= "table" then
    errors.fail("a program takes a batch or a tensor, but got %s", errors.describe(batch))
  end
  local results, by_name = { self._native:run(batch, self.constants) }, {}
  for index, name in ipairs(self.outputs) do
    by_name[tonumber(name) or name] = results[index]
  end
  return #results == 1 and by_name[Program.SOLE_OUTPUT] or by_name
end

---@param capacity integer The most tokens that the model is to see at once.
---@return etude.Decoder
---@return boolean is_cached
function Program:decoder(capacity)
  return self._native:decoder(self.constants, capacity)
end

return Program
