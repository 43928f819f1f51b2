local cases = require("lua.serving.support.cases")
local command = require("support.command")
local contents = require("etude.serving.contents")
local dir = require("pl.dir")
local etude = require("etude")
local native = require("etude.native")
local onnx = require("etude.onnx")
local suite = require("support.suite")
local utils = require("pl.utils")

local nn = etude.nn

describe("an ONNX export", function()
  it("refuses by name what ONNX has no form of, and leaves the old file", function()
    local folder <close> = command.temporary_folder()
    local path = folder:write("model.onnx", "old")
    local model = cases.Function(function(batch)
      return batch.input:cumprod(2)
    end)
    assert.error_matches(function()
      etude.export(path, model, { format = "onnx", example = { input = etude.ones({ 1, 3 }) } })
    end, "uses cumprod, which opset 17 of ONNX has no form of")
    assert.are.equal("old", folder:read("model.onnx"))
    assert.are.same({ path }, dir.getfiles(folder.path))
  end)

  it("holds the weights as little-endian floats, and the same bytes each time", function()
    local folder <close> = command.temporary_folder()
    local layer = nn.Linear(2, 1, { bias = false })
    layer.weight:detach():copy_(etude.tensor({ { 1.5, -2.25 } }))
    for _, name in ipairs({ "/a.onnx", "/deep/b.onnx" }) do
      etude.export(folder.path .. name, layer, { format = "onnx", example = etude.ones({ 1, 2 }) })
    end
    assert.is_truthy(folder:read("a.onnx"):find(string.pack("<ff", 1.5, -2.25), 1, true))
    assert.are.equal(folder:read("a.onnx"), folder:read("deep/b.onnx"))
    assert.error_matches(function()
      etude.export(folder.path, layer, { format = "onnx", example = etude.ones({ 1, 2 }) })
    end, "is a folder")
  end)
end)

local PREPROCESSING =
  { kind = "image", channels = 1, transforms = { { name = "CenterCrop", size = 8 } } }

local function special_cases()
  local digits = etude.models.mnist({ num_classes = 2 }):eval()
  local images = { { input = etude.randn({ 3, 1, 8, 8 }) } }
  local described = { classes = { 'a "cat"', "猫" }, preprocessing = PREPROCESSING }
  local narrow = cases.Function(function(batch)
    return { input = (batch.input:bfloat16() * 2):float() }
  end)
  local ones = { input = etude.ones({ 2, 3 }) }
  return {
    { name = "described", model = digits, options = described, batches = images },
    { name = "split", model = digits, options = described, batches = images, most_bytes = 1000 },
    { name = "narrow", model = narrow, options = { example = ones }, batches = { ones } },
  }
end

describe("ONNX Runtime", function()
  local folder, groups, ops_seen

  local function export(case, stem)
    local traced = contents.of(case.model, case.options)
    for _, instruction in ipairs(traced.program:description().instructions) do
      ops_seen[instruction.op] = true
    end
    case.stem = stem
    onnx.write(("%s/%s.onnx"):format(folder.path, stem), traced, case.most_bytes)
    for number, batch in ipairs(case.batches) do
      etude.save(batch, ("%s/%s-%d.safetensors"):format(folder.path, stem, number))
    end
  end

  lazy_setup(function()
    if not suite.peers then
      return
    end
    etude.seed(0)
    folder, ops_seen = command.temporary_folder(), {}
    groups = {
      models = cases.models(true),
      operators = cases.operators(true),
      sized = cases.sized(),
      special = special_cases(),
    }
    for group, list in pairs(groups) do
      for index, case in ipairs(list) do
        if not case.name:find("cumprod") then
          export(case, group .. index)
        end
      end
    end
    local script = suite.root .. "/tests/lua/serving/support/run_onnx.py"
    command.output_of({ suite.torch_python, script, folder.path }, { timeout = 900 })
  end)

  lazy_teardown(function()
    if folder then
      folder:remove()
    end
  end)

  local function report_of(case)
    return native.decode_json(folder:read(case.stem .. ".json"))
  end

  local function outputs_of(case, number)
    return etude.load(("%s/%s-%d.out"):format(folder.path, case.stem, number))
  end

  local function problem_of(case)
    local problem = report_of(case).failure
    for number, batch in ipairs(problem and {} or case.batches) do
      local theirs = outputs_of(case, number)
      local ours, tolerance = case.model:predict(batch), 2e-5
      if etude.is_tensor(ours) and ours:dtype():find("float16") then
        ours, tolerance = ours:float(), 1e-2
      end
      problem = problem or cases.mismatch(ours, theirs.output or theirs, tolerance)
    end
    return problem
  end

  local function assert_agree(list)
    local problems = {}
    for _, case in ipairs(list) do
      local problem = case.stem and problem_of(case)
      problems[#problems + 1] = problem and case.name .. ": " .. problem
    end
    assert.are.equal("", table.concat(problems, "\n"))
  end

  suite.it_with_peers("gives our outputs for each family and a user's own model", function()
    assert_agree(groups.models)
  end)

  suite.it_with_peers("gives our outputs for each instruction", function()
    assert_agree(groups.operators)
    local source, count = utils.readfile(suite.root .. "/engine/program/instructions.c"), 0
    for name in source:gmatch('\n +%u+%("([%w_]+)"') do
      assert.is_true(ops_seen[name] or name == "cumprod", name)
      count = count + 1
    end
    assert.is_true(count > 60)
  end)

  suite.it_with_peers("gives our outputs where sizes enter the arithmetic", function()
    assert_agree(groups.sized)
  end)

  suite.it_with_peers("sees named inputs and outputs, of any batch size and length", function()
    local report = report_of(groups.models[1])
    assert.are.same({ input = { "batch", "length" }, extra = { "batch", 8 } }, report.inputs)
    assert.are.same({ logits = { "batch", 2 }, score = { "batch" } }, report.outputs)
  end)

  suite.it_with_peers("finds the classes and the preprocessing in the metadata", function()
    local metadata = report_of(groups.special[1]).metadata
    assert.are.same({ 'a "cat"', "猫" }, native.decode_json(metadata.classes))
    assert.are.same(PREPROCESSING, native.decode_json(metadata.preprocessing))
  end)

  suite.it_with_peers("finds the weights of a model past the limit in a second file", function()
    assert_agree({ groups.special[2] })
    assert.is_true(#folder:read("special2.onnx.data") > #folder:read("special2.onnx"))
  end)

  suite.it_with_peers("runs bfloat16 as float32, and an output named as an input", function()
    assert.is_nil(report_of(groups.special[3]).failure)
    assert.are.equal(12, outputs_of(groups.special[3], 1).input_2:sum():item())
  end)
end)
