local contents = require("etude.serving.contents")
local etude = require("etude")
local formats = require("etude.serving.formats")
local names = require("etude.checkpoints.names")
local tables = require("etude.tables")
local together = require("etude.serving.together")

local option = etude.option

---Exports the model, with the weights that are evaluated, at the end of each fit.
---@class etude.callbacks.ExportForInference: etude.Listener
---@field _dataset? any
---@overload fun(options: table): etude.callbacks.ExportForInference
local ExportForInference = etude.callback("ExportForInference", {
  save_format = option.choice({
    choices = tables.sorted_keys(formats),
    default = "etude",
    doc = "A model folder, an ONNX file, or a folder for Transformers.",
  }),
  save_path = option.string({ required = true, doc = "With placeholders, as in checkpoints." }),
  sample_input = option.any({
    doc = "A batch to trace the model with, in place of one from the data.",
  }),
})

---@param state etude.State
---@param action "check"|"write"
function ExportForInference:_export(state, action)
  local path = names.fill(self.options.save_path, names.of_moment(state.run_name, state.timestamp))
  local options = { dataset = self._dataset, example = self.options.sample_input }
  together(formats[self.options.save_format][action], path, state.model, options)
end

---What cannot be exported is refused before the first step, not after the last.
---@param state etude.State
function ExportForInference:fit_start(state)
  -- Evaluation has the preprocessing that inference needs, without augmentation.
  self._dataset = contents.dataset_of(state.evaluators[1] or state)
  self:_export(state, "check")
end

---@param state etude.State
function ExportForInference:fit_end(state)
  local _ <close> = state:use_evaluated_weights()
  self:_export(state, "write")
end

return ExportForInference
