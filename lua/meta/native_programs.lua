---@meta
---The bindings in lua/bindings/programs.c and custom.c.

---@class etude.native
local native = {}

---@alias etude.Port "input"|"constant"|"output"

---Notes every operator until it is finished or closed.
---@class etude.Trace
local Trace = {}

---@param kind etude.Port
---@param name string
---@param tensor etude.Tensor
function Trace:declare(kind, name, tensor) end

---@return etude.ProgramDescription
---@return etude.Tensor[] constants
function Trace:finish() end

---@class etude.NativeProgram
local Program = {}

---@param kind etude.Port
---@return string[]
function Program:names(kind) end

---@param inputs table<string, any>
---@param constants table<string, etude.Tensor>
---@return etude.Tensor ...
function Program:run(inputs, constants) end

---@param constants table<string, etude.Tensor>
---@param capacity integer
---@return etude.Decoder
---@return boolean is_cached
function Program:decoder(constants, capacity) end

---@class etude.Decoder
local Decoder = {}

---@param token integer
function Decoder:append(token) end

---Draws a token, and appends it.
---@param temperature number
---@param top_k integer 0 for no limit.
---@param top_p number
---@param seed integer
---@param tokens? integer Ids from here on only pad the vocabulary, and are never drawn.
---@return integer
function Decoder:next(temperature, top_k, top_p, seed, tokens) end

---@return etude.Trace
function native.begin_trace() end

---@param json string
---@return etude.NativeProgram?
---@return string? problem Completes "the program ...".
function native.open_program(json) end

---Calls a function or a module, and has backward compute again what it made on the way.
---@param run function|etude.Module
---@param ... any
---@return any ...
function native.checkpoint(run, ...) end

---@param name string
---@param backward function Takes the gradient and the saved tensors, and gives one for each input.
---@param result etude.Tensor
---@param inputs etude.Tensor[]
---@param ... etude.Tensor To be saved.
---@return etude.Tensor
function native.link_custom(name, backward, result, inputs, ...) end
