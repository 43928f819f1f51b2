---Fits and closes a trainer that resumes by itself, and says so if it has. Otherwise a command with
---new options and an old run_name would print the old scores as if they were new.
local etude = require("etude")

---@param message string
local function say(message)
  etude.dist.on_rank_zero(function()
    io.stderr:write(message, "\n")
  end)
end

---@param trainer etude.Trainer
return function(trainer)
  local name, first = trainer.state.run_name, trainer.state.timestamp.batch
  if first > 0 then
    say(("the run '%s' is resumed after batch %d"):format(name, first))
  end
  trainer:fit()
  trainer:close()
  if first > 0 and trainer.state.timestamp.batch == first then
    say("it had ended, so nothing was trained; for a new run, give another run_name")
  end
end
