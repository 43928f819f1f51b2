---Logs `time/data_wait`: the share of each epoch that was spent waiting for batches.
local etude = require("etude")

local DataWait = etude.callback("DataWait", {})

function DataWait:fit_start()
  self._started, self._waited = etude.now(), 0
end

DataWait.epoch_start = DataWait.fit_start

function DataWait:before_dataloader()
  self._asked = etude.now()
end

function DataWait:after_dataloader()
  self._waited = self._waited + etude.now() - self._asked
end

---@param logger etude.Logger
function DataWait:epoch_end(_, logger)
  logger:log_metrics({ ["time/data_wait"] = self._waited / (etude.now() - self._started) })
end

return DataWait
