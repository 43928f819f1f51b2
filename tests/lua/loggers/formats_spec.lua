local command = require("support.command")
local etude = require("etude")
local events = require("etude.logging.events")
local images = require("etude.logging.images")
local native = require("etude.native")
local records = require("etude.logging.wandb_records")
local runs = require("lua.loggers.support.runs")
local text = require("etude.logging.text")

local loggers = etude.loggers
local NAN = 0 / 0

-- What a logger of that class writes for the calls that `log` makes.
local function written(name, log)
  local folder <close> = command.temporary_folder()
  local trainer = runs.trainer({ loggers[name]({ filename = folder.path .. "/log" }) })
  log(trainer.logger)
  trainer:close()
  return folder:read("log")
end

describe("a logged number", function()
  it("is written as a person would", function()
    local expected = {
      ["0"] = 0.0,
      ["-3"] = -3,
      ["0.1"] = 0.1,
      ["0.0003"] = 3e-4,
      ["-1.5e-7"] = -1.5e-7,
      ["1e20"] = 1e20,
      ["1234.5"] = 1234.5,
      ["9223372036854775807"] = math.maxinteger,
      nan = NAN,
      ["-inf"] = -math.huge,
    }
    for digits, value in pairs(expected) do
      assert.are.equal(digits, native.log_number(value))
    end
  end)

  it("reads back as the same double", function()
    math.randomseed(1)
    local values = { 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, 1e15, 1e15 - 0.125 }
    for _ = 1, 50000 do
      values[#values + 1] = ("d"):unpack(("j"):pack(math.random(0, 0x7FEFFFFFFFFFFFFF)))
      values[#values + 1] = math.random() * 10.0 ^ math.random(-9, 17)
      values[#values + 1] = 10.0 ^ math.random(-300, 300) * (1 + math.random(-9, 9) * 2 ^ -53)
    end
    for _, value in ipairs(values) do
      if tonumber(native.log_number(value)) + 0.0 ~= value then
        assert.are.equal(("%.17g"):format(value), native.log_number(value))
      end
    end
  end)
end)

describe("JSONLines", function()
  it("writes its version, and JSON whatever it is given", function()
    local cycle = {}
    cycle.self = cycle
    local content = written("JSONLines", function(logger)
      logger:log_metrics(
        { a = NAN, b = -math.huge, ['"\n\\'] = "\255\27é", list = { 1, math.huge } },
        3
      )
      logger:log_hyperparameters({ cycle = cycle, on = true, time = etude.Time("2ep") })
      logger:log_hyperparameters({ on = true })
    end)
    assert.are.equal(
      '{"format":"etude-log","version":1,"run_name":"small"}',
      content:match("^[^\n]*")
    )
    assert.are.equal(
      '{"step":3,"time":0,"metrics":{"\\"\\n\\\\":"\u{FFFD}\\u001bé",'
        .. '"a":"nan","b":"-inf","list":[1,"inf"]}}\n'
        .. '{"hyperparameters":{"cycle":{"self":"table"},"on":true,"time":"2ep"}}\n',
      content:match('{"step".*')
    )
  end)

  it("keeps the run's name from leaving its folder", function()
    assert.are.same(
      { ".._up", "_..", "a\u{FFFD}_n" },
      { text.file_name("../up"), text.file_name(".."), text.file_name("a\255\n") }
    )
  end)
end)

describe("File", function()
  it("writes one line for each value, without control characters", function()
    local content = written("File", function(logger)
      logger:log_metrics({ ["a\nb"] = 0.5, c = "\27[2J\u{9B}" }, 7)
      logger:log_text("note", "x\ny", 8)
      logger:log_table({ name = "t", columns = { "c" }, rows = { { 1 } }, step = 9 })
    end)
    assert.are.equal(
      "[metric][batch=7]: a\\nb: 0.5\n[metric][batch=7]: c: \\u001b[2J\\u009b\n"
        .. '[text][batch=8]: note: x\\ny\n[table][batch=9]: t: {"columns":["c"],"data":[[1]]}\n',
      content:match("%[metric.*")
    )
  end)
end)

describe("CSV", function()
  it("pads earlier rows for a new column, and writes no formula", function()
    local content = written("CSV", function(logger)
      logger:log_metrics({ a = -1, b = 'x,"y"' }, 1)
      logger:log_metrics({ a = NAN }, 2)
      logger:log_metrics({ ["=1+1"] = " @SUM(A1)", step = 5 }, 2)
      logger:log_metrics({ b = "-2\n" }, 3)
    end)
    assert.are.equal(
      "step,time,run_name,a,b,'=1+1,metrics/step\n"
        .. '1,0,small,-1,"x,""y""",,\n'
        .. "2,0,small,nan,,' @SUM(A1),5\n"
        .. "3,0,small,,'-2\\n,,\n",
      content
    )
  end)
end)

describe("Console", function()
  it("prints the first batch, each interval and the end", function()
    local stream = { text = "" }
    function stream:write(more)
      self.text = self.text .. more
    end
    runs
      .trainer({ loggers.Console({ stream = stream, log_interval = "2ba" }) }, {
        max_duration = "5ba",
        each_batch = function(_, logger)
          logger:log_metrics({ ["a\27"] = 1 / 3 })
        end,
      })
      :fit()
    assert.are.same(
      { { 1, 1 }, { 2, 4 }, { 4, 16 }, { 5, 25 } },
      runs.pairs_in(
        stream.text,
        "%[batch=(%d+)/5%]:\n\tTrain a\\u001b: 0.333333\n.-\tTrain square: (%d+)\n"
      )
    )
  end)

  it("prints the metrics of an evaluation", function()
    local file <close> = io.tmpfile()
    local trainer = runs.trainer({ loggers.Console({ stream = file }) })
    local rows =
      etude.data.tensors({ input = etude.zeros({ 4, 1 }), target = etude.ones({ 4, 1 }) })
    trainer:eval({ eval_dataloader = etude.data.Loader(rows, { batch_size = 4 }) })
    file:seek("set")
    assert.matches("^%[Eval batch=0%] on eval:\n.*\tEval metrics/eval/[%w_]+: 1\n", file:read("a"))
  end)
end)

describe("InMemory", function()
  it("keeps copies of images, text and tables", function()
    local memory, image, rows = loggers.InMemory(), etude.ones({ 1, 1, 1 }), { { 1 } }
    local logger = runs.trainer({ memory }).logger
    logger:log_images(image, { step = 2 })
    logger:log_text("note", "hello")
    logger:log_table({ columns = { "a" }, rows = rows })
    image:zero_()
    rows[1][1] = 0
    assert.are.same({ { { 1 } } }, memory.images.Images[1].images:totable())
    assert.are.same({ note = { { step = 0, text = "hello" } } }, memory.texts)
    assert.are.same({ { step = 0, columns = { "a" }, rows = { { 1 } } } }, memory.tables.Table)
  end)

  it("has each step once after a resume", function()
    local folder <close> = command.temporary_folder()
    local memory = loggers.InMemory()
    runs.resumable({ loggers.InMemory() }, folder, 15)
    runs.resumable({ memory }, folder)
    local series, found = memory:get_timeseries("square"), {}
    for index, value in ipairs(series.square) do
      found[index] = { series.batch[index], value }
    end
    assert.are.same(runs.SQUARES, found)
  end)
end)

describe("the binary formats", function()
  it("have the published check values", function()
    assert.are.equal(0xCBF43926, native.log_crc32("123456789"))
    assert.are.equal(0xE3069283, native.log_crc32c("123456789"))
    assert.are.same(
      { "Zg==", "Zm8=", "Zm9vYmFy" },
      { text.base64("f"), text.base64("fo"), text.base64("foobar") }
    )
  end)

  it("give a scalar its tag and a little-endian float", function()
    assert.are.equal("\10\8\10\1a\21\0\0\128\63", events.scalar("a", 1))
  end)

  it("cut a record of wandb at the end of a block", function()
    local framed = records.framed("abcde", 32768 - 9)
    assert.are.same({ "\2\0\2ab", "\3\0\4cde" }, { framed:sub(5, 9), framed:sub(14) })
    assert.matches("^%z%z%z....\1%z\1a$", records.framed("a", 32768 - 3))
  end)

  it("describe an image in a PNG header, and refuse other shapes", function()
    local png = images.galleries(etude.zeros({ 3, 2, 5 }), {})[1].pictures[1].png
    assert.are.equal("\137PNG\r\n\26\n\0\0\0\13IHDR\0\0\0\5\0\0\0\2\8\2\0\0\0", png:sub(1, 29))
    assert.are.equal("\0\0\0\0IEND\174\66\96\130", png:sub(-12))
    assert.error_matches(function()
      images.galleries(etude.zeros({ 8, 8, 3 }), {})
    end, "channels_last")
  end)
end)
