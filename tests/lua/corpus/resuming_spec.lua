local command = require("support.command")
local etude = require("etude")
local support = require("lua.corpus.support")
local tables = require("etude.tables")

local function uneven_documents()
  local lines = {}
  for index = 1, 26 do
    lines[index] = string.char(96 + index):rep(index * 7 % 11 + 1)
  end
  return table.concat(lines, "\n")
end

describe("a run on packed text", function()
  local folder = command.folder_for_each_test()

  -- Adds each batch that the run trains on to `seen`.
  local function train(name, seen, options)
    etude.seed(0)
    local path = folder:write(options.file or "a.txt", options.text or uneven_documents())
    local reading =
      { tokenizer = support.BYTES, length = 8, documents = "line", cache = folder.path }
    local text = etude.data.Text(path, tables.merge(reading, options.reading or {}))
    local watcher = {
      batch_start = function(_, state)
        assert(state.timestamp.batch ~= options.dies_at, "the power is off")
        table.insert(seen, state.batch.input:totable())
      end,
    }
    local trainer = etude.Trainer({
      run_name = name,
      model = etude.models.gpt2({
        vocab_size = 258,
        n_positions = 8,
        n_layer = 1,
        n_embd = 8,
        n_head = 1,
      }),
      train_dataloader = etude.data.Loader(
        text,
        { batch_size = 4, shuffle = true, num_workers = options.workers }
      ),
      max_duration = "2ep",
      callbacks = { watcher },
      save_folder = folder.path .. "/" .. name,
      save_interval = "1ba",
      autoresume = true,
    })
    local finished, problem = pcall(trainer.fit, trainer)
    trainer:close()
    return finished and trainer.state.model.wte.weight:totable() or problem
  end

  it("row 2: sees the same batches with four workers and two resumes in mid-epoch", function()
    local expected, seen = {}, {}
    local weights = train("whole", expected, { workers = 0 })
    assert.matches("the power is off", train("broken", seen, { workers = 4, dies_at = 2 }))
    assert.matches("the power is off", train("broken", seen, { workers = 4, dies_at = 9 }))
    assert.are.same(weights, train("broken", seen, { workers = 4, file = "moved.txt" }))
    assert.are.equal(12, #expected)
    assert.are.same(expected, seen)
    assert.are_not.same(expected[1], expected[7])
  end)

  it("is not resumed on other data, with another tokenizer, or in other rows", function()
    local changes = {
      { text = uneven_documents():gsub("z", "y") },
      {
        reading = {
          tokenizer = etude.Tokenizer.bytes({ special_tokens = { "<|endoftext|>", "<x>" } }),
        },
      },
      { reading = { length = 7 } },
    }
    for _, first_try in ipairs({ { dies_at = 2 }, {} }) do -- the second ends the run
      train("run", {}, first_try)
      for _, change in ipairs(changes) do
        local seen = {}
        assert.matches(
          "the run 'run' cannot be resumed: its training data",
          train("run", seen, change)
        )
        assert.are.same({}, seen)
      end
    end
  end)
end)
