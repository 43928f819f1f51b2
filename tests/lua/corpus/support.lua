-- What the specs of the text data sets share.
local assert = require("luassert")
local etude = require("etude")

local support = { END = 256, IGNORED = -100 }

-- Each byte is its own id, so that rows can be written out by hand.
support.BYTES = etude.Tokenizer.bytes({ special_tokens = { "<|endoftext|>" } })

-- Spells a row of those ids, with $ for the end, _ for an ignored target and . for padding.
function support.spell(row)
  local marks = { [support.END] = "$", [support.IGNORED] = "_", [0] = "." }
  local letters = {}
  for index, id in ipairs(row:totable()) do
    letters[index] = marks[id] or string.char(id)
  end
  return table.concat(letters)
end

-- One field of every sample, spelt.
function support.rows(dataset, field)
  local rows = {}
  for index = 1, #dataset do
    rows[index] = support.spell(dataset:get(index)[field or "input"])
  end
  return rows
end

-- The batches of an epoch as plain tables.
function support.epoch(dataset, options, start)
  local batches = {}
  for batch in etude.data.Loader(dataset, options):batches(start) do
    local plain = {}
    for name, field in pairs(batch) do
      plain[name] = field:totable()
    end
    table.insert(batches, plain)
  end
  return batches
end

-- Returns a check that `open` refuses its arguments with a message.
function support.refusal_of(open)
  return function(message, ...)
    local opened, problem = pcall(open, ...)
    assert.is_false(opened)
    assert.matches(message, problem, 1, true)
  end
end

return support
