---Requests to stop, such as signals. The library installs no handler: the program around it may
---name a source here, and a run that saves checkpoints then saves one before it stops.
local interrupts = {}

---@class etude.InterruptSource
---@field hold fun(held: boolean) While held, a request waits for the run in place of ending it.
---@field is_pending fun(): boolean
---@field stop fun(path: string) Raises an error, now that this checkpoint is on the disk.

---@type etude.InterruptSource?
interrupts.source = nil

return interrupts
