-- What every method must withstand. Each epoch here ends with a batch of one sample.
local cases = require("algorithms.cases")
local command = require("support.command")
local etude = require("etude")
local runs = require("support.runs")
local subjects = require("algorithms.subjects")
local tablex = require("pl.tablex")

-- Early, at an epoch's end, and after the methods that start late have acted.
local RESUMED_AT = { 1, 6, 10 }

local function train(subject, case, options)
  return subjects.outcome(subjects.trainer(subject, { case }, options))
end

local function as_lists(value)
  if etude.is_tensor(value) then
    return value:flatten():totable()
  end
  return type(value) == "table" and tablex.map(as_lists, value) or value
end

local function train_with_moments(subject, case, options)
  local trainer = subjects.trainer(subject, { case }, options)
  local outcome = subjects.outcome(trainer)
  return { outcome = outcome, optimizer = as_lists(trainer.state.optimizers[1]:state_dict()) }
end

local function checkpoint(folder, batch)
  return ("%s/%d.safetensors"):format(folder.path, batch)
end

local function saving_into(folder)
  return {
    save_folder = folder.path,
    save_filename = "{batch}.safetensors",
    save_interval = function(state, event)
      return event == "batch_checkpoint" and tablex.find(RESUMED_AT, state.timestamp.batch) ~= nil
    end,
  }
end

-- Batch norm mixes samples by definition, so it is held still where microbatches are compared.
local function train_with_still_norms(subject, case, options)
  local trainer = subjects.trainer(subject, { case }, options)
  for _, module in ipairs(trainer.state.model:modules()) do
    if module.running_mean then
      module:eval()
    end
  end
  return subjects.outcome(trainer)
end

local function first_eval_batch(trainer)
  for batch in trainer.state.evaluators[1].dataloader:batches({ epoch = 0, first_batch = 0 }) do -- luacheck: ignore 512
    return batch
  end
end

local function describe_case(case, subject)
  it("acts, and takes a last batch of one sample", function()
    local outcome = train(subject, case)
    subjects.assert_finite(outcome)
    assert.are.equal(case.is_neutral or false, tablex.deepcompare(train(subject, nil), outcome))
  end)

  it("trains in microbatches", function()
    local in_pieces = train_with_still_norms(subject, case, { device_train_microbatch_size = 3 })
    subjects.assert_finite(in_pieces)
    if not case.mixes_samples then
      local whole = train_with_still_norms(subject, case)
      assert.is_near(0, runs.largest_difference(whole, in_pieces), 1e-3)
    end
  end)

  it("trains in bfloat16", function()
    subjects.assert_finite(train(subject, case, { precision = "amp_bf16" }))
  end)

  it("row 5: resumes to the same weights and moments, before and after it acts", function()
    local folder <close> = command.temporary_folder()
    local whole = train_with_moments(subject, case)
    assert.are.same(whole, train_with_moments(subject, case, saving_into(folder)))
    for _, batch in ipairs(RESUMED_AT) do
      local resumed = train_with_moments(subject, case, { load_path = checkpoint(folder, batch) })
      assert.are.same(whole, resumed, "resumed after batch " .. batch)
    end
  end)

  if not case.is_surgery then
    return
  end

  it("is replayed by a run that lacks it, and stored in a model folder", function()
    local folder <close> = command.temporary_folder()
    local trainer = subjects.trainer(subject, { case }, saving_into(folder))
    trainer:fit()
    local model, batch = trainer.state.model:eval(), first_eval_batch(trainer)
    local expected = model(batch)

    local warnings, plain = runs.warnings(function()
      return subjects.trainer(subject, {}, { load_path = checkpoint(folder, 12) })
    end)
    assert.matches("which this run lacks", table.concat(warnings))
    assert.is_near(0, (plain.state.model:eval()(batch) - expected):abs():max():item(), 1e-6)

    batch.target = nil
    etude.save_model(folder.path .. "/model", model, { example = batch })
    for _, program in ipairs({ false, true }) do
      local loaded = etude.load_model(folder.path .. "/model", { program = program })
      -- A program may fold weights, which rounds differently, by a share of the outputs' size.
      local largest = math.max(1, expected:abs():max():item())
      assert.is_near(0, (loaded(batch) - expected):abs():max():item(), 1e-5 * largest)
    end
  end)
end

for _, case in ipairs(cases) do
  for _, subject in ipairs(case.suits) do
    describe(("%s on %s"):format(case.name, subject), function()
      describe_case(case, subject)
    end)
  end
end
