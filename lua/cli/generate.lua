---`etude generate`: continues a text with a language model, and writes it as it comes.
local engine = require("etude.cli.engine")
local failure = require("etude.cli.failure")
local model_source = require("etude.cli.model_source")

local generate = { summary = "Continue a text with a language model." }

---A converter for argparse.
---@param flag string
---@return fun(text: string): number?, string?
local function number(flag)
  return function(text)
    return tonumber(text), ("%s must be a number, but is '%s'"):format(flag, text)
  end
end

---@param parser table
function generate.declare(parser)
  model_source.declare(parser)
  parser:argument("prompt", "The text to continue. A - reads it from standard input."):args("?")
  parser
    :option("--max-new-tokens", "The most tokens to add.", "200")
    :argname("N")
    :convert(engine.whole_number("--max-new-tokens", 0))
  parser
    :option("--temperature", "0 takes the likeliest token.", "1")
    :argname("T")
    :convert(number("--temperature"))
  parser
    :option("--top-k", "Draw only from this many of the likeliest tokens.")
    :argname("K")
    :convert(engine.whole_number("--top-k", 1))
  parser
    :option("--top-p", "Draw only from the likeliest that together have this probability.", "1")
    :argname("P")
    :convert(number("--top-p"))
  parser
    :option("--seed", "The same seed gives the same text.", "0")
    :argname("S")
    :convert(engine.whole_number("--seed", 0))
end

---@param text string
local function write(text)
  local written, problem = io.stdout:write(text)
  if written then
    written, problem = io.stdout:flush()
  end
  if not written then
    failure.fail("cannot write the text: " .. problem)
  end
end

---@param options table
function generate.execute(options)
  engine.start(options)
  local sampling = {}
  for name, declared in pairs(require("etude.serving.sampling").OPTIONS) do
    local flag = "--" .. name:gsub("_", "-")
    local fits, value =
      pcall(require("etude.option").check, "generate", flag, declared, options[name])
    if not fits then
      failure.usage(value)
    end
    sampling[name] = value
  end

  local prompt = options.prompt == "-" and io.read("a") or options.prompt or ""
  local model, unwritten = model_source.open(options, "program"), prompt
  if not model.tokenizer then
    failure.fail(("'%s' has no tokenizer, so it is no language model"):format(options.model))
  end
  function sampling.on_text(piece)
    write(unwritten .. piece)
    unwritten = ""
  end
  model:generate(prompt, sampling)
  write(unwritten .. "\n")
end

return generate
