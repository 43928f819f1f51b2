local Client = require("etude.logging.client")
local destination = require("etude.logging.destination")
local etude = require("etude")
local options = require("etude.logging.options")
local text = require("etude.logging.text")
local variable = require("etude.variable")

local option = etude.option

local PAUSE_SECONDS = 1 -- Slack takes one message a second
local MOST_BLOCKS, HEADER_BYTES, SECTION_BYTES = 50, 150, 3000
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }

---Posts the latest values to a webhook, in Slack's format.
---@class etude.loggers.Slack: etude.Destination
---@overload fun(options?: table): etude.loggers.Slack
local Slack = destination.define("Slack", {
  webhook_url = option.string({ doc = "By default, the variable SLACK_WEBHOOK_URL." }),
  include_keys = options.strings("Patterns with * and ? for the names to send. By default, all."),
  formatter_func = option.func({ doc = "Makes a list of blocks from (values, { header = ... })." }),
  log_interval = option.interval({
    default = "1ba",
    doc = "How often to send, but at most once a second.",
  }),
  max_logs_per_message = option.integer({
    default = 50,
    min = 1,
    doc = "More values go in further messages.",
  }),
})

function Slack:setup()
  self.super.setup(self)
  self._url = self.options.webhook_url or variable("SLACK_WEBHOOK_URL")
  if not Client.is_url(self._url) then
    etude.fail(
      "Slack needs an http or https address, in webhook_url or the variable SLACK_WEBHOOK_URL"
    )
  end
  self._is_included = text.remembered(function(name)
    return #self.options.include_keys == 0 or options.matches(self.options.include_keys, name)
  end)
end

---Without its angle brackets, text cannot mention anyone or hide a link.
---@param content string
---@param bytes integer
---@return string
local function escaped(content, bytes)
  return (text.clipped(content:gsub("[&<>]", ENTITIES), bytes):gsub("&%a*$", ""))
end

---@param kind string
---@param content string
---@param bytes integer
---@return table
local function block(kind, content, bytes)
  return {
    type = kind,
    text = { type = "plain_text", text = escaped(content, bytes), emoji = false },
  }
end

---@param values table<string, any>
---@param details { header: string }
---@return table[]
local function default_blocks(values, details)
  local blocks = { block("header", details.header, HEADER_BYTES) }
  for index, name in ipairs((text.names(values))) do
    blocks[index + 1] =
      block("section", text.one_line(name) .. ": " .. text.of(values[name]), SECTION_BYTES)
  end
  return blocks
end

---@param values table<string, any>
---@param header string
function Slack:_send(values, header)
  local blocks = (self.options.formatter_func or default_blocks)(values, { header = header })
  local message = { text = escaped(header, SECTION_BYTES), mrkdwn = false, blocks = blocks }
  local status, reply = self._client:request("POST", self._url, text.json(message))
  if status >= 300 then
    self:_warn("refused", "%s", Client.explain(status, reply))
  end
end

function Slack:_talk()
  local most, sent_at = math.min(self.options.max_logs_per_message, MOST_BLOCKS - 1), -math.huge
  while true do
    self._client:wait(function()
      return self._is_due
        and next(self._values)
        and (self._is_ending or etude.now() >= sent_at + PAUSE_SECONDS)
    end)
    local names, values = text.names(self._values)
    local header = ("%s, batch %d"):format(text.one_line(self._state.run_name), self._latest_step)
    self._values, self._is_due = {}, false
    for first = 1, #names, most do
      local part = {}
      for index = first, math.min(first + most - 1, #names) do
        part[names[index]] = values[names[index]]
      end
      self:_send(part, header)
    end
    sent_at = etude.now()
  end
end

function Slack:_open()
  self._values, self._latest_step = {}, 0
  self._client = Client(self, function()
    self:_talk()
  end)
end

---@param metrics table<string, any>
---@param step? integer
function Slack:log_metrics(metrics, step)
  self._latest_step = self:_step(step)
  for name, value in pairs(metrics) do
    if self._is_included[tostring(name)] then
      self._values[name] = value
    end
  end
end

---@param values table<string, any>
function Slack:_write_hyperparameters(values)
  self:log_metrics(values)
end

---@param state etude.State
function Slack:batch_end(state)
  if self._is_open then
    self._is_due = self.options.log_interval:is_due(state) or self._is_due
    self._client:poll()
    self._is_due = self._is_due and next(self._values) ~= nil
  end
end

Slack.epoch_end = Slack.batch_end
Slack.iteration_end = Slack.batch_end

---A message cannot be taken back, so there is nothing to return to.
---@return table
function Slack._position()
  return {}
end

function Slack:_flush()
  self._is_due, self._is_ending = true, true
  self._client:drain()
  self._is_due, self._is_ending = false, false
end

function Slack:_close()
  self:_flush()
  self._client:close()
end

return Slack
