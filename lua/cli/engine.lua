---The options that choose where the work runs, and the engine started with them.
local failure = require("etude.cli.failure")

local engine = {}

---A converter for argparse.
---@param flag string
---@param least integer
---@return fun(text: string): integer?, string?
function engine.whole_number(flag, least)
  return function(text)
    local number = text:find("^%d+$") and tonumber(text)
    if math.type(number) == "integer" and number >= least then
      return number --[[@as integer]]
    end
    local problem = "%s must be a whole number, %d or more and below 2^63, but is '%s'"
    return nil, problem:format(flag, least, text)
  end
end

---@param parser table
function engine.declare(parser)
  parser:option("--device", "cpu, gpu or reference. Default: ETUDE_DEVICE, or cpu."):argname("D")
  parser
    :option("--threads", "Compute threads. Default: ETUDE_THREADS, or one for each core.")
    :argname("N")
    :convert(engine.whole_number("--threads", 1))
end

---@param options { device?: string, threads?: integer }
---@return etude
function engine.start(options)
  local started, result = pcall(function()
    local etude = require("etude")
    if options.device or options.threads then
      etude.configure({ device = options.device, threads = options.threads })
    end
    return etude
  end)
  if not started then
    failure.usage(tostring(result))
  end
  return result
end

return engine
