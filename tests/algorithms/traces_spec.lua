-- What log_traces lists for each method, in 4 epochs of 3 batches with an evaluation every 2 epochs.
local cases = require("algorithms.cases")
local runs = require("support.runs")
local subjects = require("algorithms.subjects")

local ONCE = { init = 1 }
local IN_THE_LOADER = { fit_start = 1 }
local EACH_BATCH = { after_dataloader = 12 }
local MIXING_TARGETS = { before_forward = 12, before_loss = 12, after_loss = 12 }
local MIXING_LOSSES = { before_forward = 12, after_loss = 12 }

-- How often it acts at each event, worked out from the settings in cases.lua. A surgery acts once.
local COUNTS = {
  ["Alibi (variant 1)"] = { init = 1, batch_start = 12 },
  AugMix = IN_THE_LOADER,
  ChannelsLast = ONCE,
  ColOut = EACH_BATCH,
  ["ColOut (variant 1)"] = IN_THE_LOADER,
  CutMix = MIXING_TARGETS,
  ["CutMix (variant 1)"] = MIXING_LOSSES,
  CutOut = EACH_BATCH,
  EMA = { batch_end = 8, eval_start = 2 }, -- from batch 5
  GradientClipping = { after_train_batch = 12 },
  GyroDropout = { init = 1, batch_start = 2 },
  LabelSmoothing = { before_loss = 12, after_loss = 12 },
  LayerFreezing = { epoch_end = 3 },
  LowPrecisionGroupNorm = {},
  LowPrecisionLayerNorm = {},
  MixUp = MIXING_TARGETS,
  ["MixUp (variant 1)"] = MIXING_LOSSES,
  NoOpModel = ONCE,
  ProgressiveResizing = { after_dataloader = 9 }, -- after 9 batches, 14.7 pixels round to all 16
  ["ProgressiveResizing (variant 1)"] = { after_dataloader = 9 },
  RandAugment = IN_THE_LOADER,
  SAM = { before_train_batch = 6, after_train_batch = 12 }, -- both passes of every other batch
  SelectiveBackprop = { after_dataloader = 3 }, -- the first batch of each epoch but the first
  SeqLengthWarmup = { after_dataloader = 6 },
  StochasticDepth = { init = 1, batch_start = 1, batch_end = 3 },
  SWA = { batch_end = 4 }, -- snapshots after batches 5, 7 and 9, and the mean after 10
}

local function traced_counts(case)
  local counts, reader = {}, {}
  function reader.log_metrics(_, metrics)
    for key in pairs(metrics) do
      local event = key:match("^algorithm_traces/%a+/(.*)")
      if event then
        counts[event] = (counts[event] or 0) + 1
      end
    end
  end
  runs.warnings(function()
    subjects.trainer(case.suits[1], { case }, { log_traces = true, loggers = { reader } }):fit()
  end)
  return counts
end

describe("the trace", function()
  for _, case in ipairs(cases) do
    it(("lists %s only where it acts"):format(case.name), function()
      assert.are.same(COUNTS[case.name] or ONCE, traced_counts(case))
    end)
  end
end)
