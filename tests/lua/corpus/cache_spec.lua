local command = require("support.command")
local dir = require("pl.dir")
local etude = require("etude")
local native = require("etude.native")
local runs = require("support.runs")
local suite = require("support.suite")
local support = require("lua.corpus.support")
local utils = require("pl.utils")

local TOKENIZE = [[
local etude = require("etude")
local function peak()
  local status <close> = assert(io.open("/proc/self/status"))
  return tonumber(status:read("a"):match("VmHWM:%s*(%d+)")) * 1024
end
local before = peak()
local options = { tokenizer = etude.Tokenizer.bytes(), length = 1000, documents = arg[2] }
print(#etude.data.Text(arg[1], options), peak() - before)
]]

describe("the cache of tokens", function()
  local folder = command.folder_for_each_test()
  local cache
  before_each(function()
    cache = folder.path .. "/cache"
  end)

  local function open(name, text, length, tokenizer)
    local options = { tokenizer = tokenizer or support.BYTES, length = length or 4, cache = cache }
    return etude.data.Text(folder:write(name, text), options)
  end

  it("goes by contents and tokenizer, not by name, date or length", function()
    open("a.txt", "abc")
    local only = dir.getfiles(cache)[1]
    local inode = require("lfs").attributes(only, "ino")
    assert.are.same({ "ab", "c." }, support.rows(open("moved.txt", "abc", 2)))
    assert.are.same({ only }, dir.getfiles(cache))
    assert.are.equal(inode, require("lfs").attributes(only, "ino"))

    assert.are.same({ "abd." }, support.rows(open("a.txt", "abd")))
    assert.are.same({ "ab.." }, support.rows(open("a.txt", "abd", 4, etude.Tokenizer.bytes())))
  end)

  it("is made again if any byte of it is changed or cut off", function()
    open("a.txt", "abc")
    local path = dir.getfiles(cache)[1]
    local whole = utils.readfile(path, true)
    local damaged = { "", whole:sub(1, -2), whole:sub(1, -9) }
    for place = 1, #whole, 3 do
      local changed = string.char(whole:byte(place) ~ 0x80)
      table.insert(damaged, whole:sub(1, place - 1) .. changed .. whole:sub(place + 1))
    end
    for _, contents in ipairs(damaged) do
      assert(os.remove(path))
      utils.writefile(path, contents, true)
      local warnings, text = runs.warnings(function()
        return open("a.txt", "abc")
      end)
      assert.matches("is damaged, so the text is tokenized again", warnings[1])
      assert.are.same({ "abc." }, support.rows(text))
    end
  end)

  it("keeps nothing of a failure, and clears what only a killed writer has left", function()
    local abandoned = folder:write("cache/00ff.tokens.1-0.part", "")
    local _ <close> = native.open_token_writer(cache .. "/11ee.tokens", support.BYTES)
    assert.error_matches(function()
      open("a.jsonl", '{"text": "a"}\n{')
    end, "line 2 is no JSON object")
    local left = dir.getfiles(cache)
    assert.are.equal(2, #left, abandoned)
    assert.matches("11ee.*11ee", table.concat(left))
  end)

  suite.it_long("tokenizes in memory that does not grow with the text", function()
    local lines, path = 3e6, folder.path .. "/big.txt"
    utils.writefile(path, (("x"):rep(49) .. "\n"):rep(lines))
    for documents, rows in pairs({ file = lines / 20, line = lines * 49 / 1000 }) do
      local status, report, stderr = command.run_source(TOKENIZE, {
        arguments = { path, documents },
        env = { XDG_CACHE_HOME = cache },
      })
      assert.are.equal(0, status, stderr)
      local counted, growth = report:match("(%d+)%s+(%d+)")
      assert.are.equal(rows, tonumber(counted))
      assert.is_true(suite.sanitized or tonumber(growth) < 32e6, report)
    end
  end)
end)
