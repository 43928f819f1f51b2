local command = require("support.command")

local function header(name)
  return ('{"format":"etude-log","version":1,"run_name":"%s"}\n'):format(name)
end

local function line(step, metrics)
  return ('{"step":%d,"time":%d,"metrics":{%s}}\n'):format(step, 2 * step, metrics)
end

-- A log of loss/x, with a value for each step from 0.
local function log_of(values)
  local lines = { header("a") }
  for index, value in ipairs(values) do
    lines[index + 1] = line(index - 1, '"loss/x":' .. value)
  end
  return table.concat(lines)
end

local function report(...)
  local folder <close> = command.temporary_folder()
  local words = { "report", "-o", "-" }
  for index, contents in ipairs({ ... }) do
    folder:write(index .. ".jsonl", contents)
    words[#words + 1] = index .. ".jsonl"
  end
  return command.run(words, { cwd = folder.path })
end

local function page_of(...)
  local status, page, stderr = report(...)
  assert.are.same({ 0, "" }, { status, stderr })
  return page
end

local function problem_of(contents)
  local status, page, stderr = report(contents)
  assert.are.same({ 1, "" }, { status, page })
  return stderr
end

local function cells_of(page, label)
  local cells = {}
  for cell in page:match("<th>" .. label .. "</th>(.-)</tr>"):gmatch("<td.->(.-)</td>") do
    cells[#cells + 1] = cell:gsub("<.->", "")
  end
  return cells
end

-- Reads a path of the first chart back into values, by the labels of its axis.
local function values_drawn(page, class)
  local chart = page:match('<svg class="by%-step".-</svg>')
  local ticks = {}
  for y, label in chart:gmatch('<text class="y" x="%d+" y="(.-)">(.-)<') do
    ticks[#ticks + 1] = { y = tonumber(y), value = tonumber(label) }
  end
  local first, last, values = ticks[1], ticks[#ticks], {}
  for y in chart:match('class="' .. class .. '[^"]*" d="(.-)"'):gmatch("[ML][%d.]+ ([%d.]+)") do
    values[#values + 1] = first.value
      + (y - first.y) / (last.y - first.y) * (last.value - first.value)
  end
  return values
end

describe("etude report", function()
  it("draws each value where its axis says", function()
    local drawn = values_drawn(page_of(log_of({ 3, 1, 2.5 })), "line")
    assert.are.equal(3, #drawn)
    for index, value in ipairs({ 3, 1, 2.5 }) do
      assert.is_near(value, drawn[index], 0.01)
    end
  end)

  it("thins a long series and keeps its spikes", function()
    local values = {}
    for index = 1, 20000 do
      values[index] = index == 7777 and 9 or index == 15001 and -4 or 1
    end
    local page = page_of(log_of(values))
    local band = values_drawn(page, "band")
    assert.is_true(#band <= 2 * 256)
    assert.is_near(9, math.max(table.unpack(band)), 0.05)
    assert.is_near(-4, math.min(table.unpack(band)), 0.05)

    -- 128 values share a bucket.
    assert.is_near(1 + 8 / 128, math.max(table.unpack(values_drawn(page, "line"))), 0.02)
  end)

  it("shows values that are not finite, and breaks the line there", function()
    local page = page_of(log_of({ 1, 2, '"-inf"', 3, '"nan"' }))
    assert.matches("a: -inf at step 2, and 1 more not finite", page, 1, true)
    assert.are.same({ "nan" }, cells_of(page, "loss/x"))
    assert.are.equal(2, select(2, page:match('class="line" d="(M[^"]*h0)"'):gsub("M", "")))
  end)

  it("keeps all coordinates on the chart, whatever the values", function()
    for _, values in ipairs({
      { 0 },
      { 5, 5 },
      { -5, -5 },
      { '"nan"' },
      { 1.7e308, -1.7e308 },
      { 1.79e308, 1.79e308 },
      { 1e-320, 1e-320, 1e308 },
      { 1e-320, 2e-320 },
      { 1, 1.000001 },
      { math.mininteger, math.maxinteger },
    }) do
      local chart = page_of(log_of(values)):match("<figure>.-</figure>")
      for path in chart:gmatch('class="line" d="(.-)"') do
        for x, y in path:gmatch("[ML]([^ ]+) ([^LMh]+)") do
          assert.is_near(220, tonumber(x), 220)
          assert.is_near(120, tonumber(y), 120)
        end
      end
      assert.is_nil(chart:find(' d="[^"]*nan') or chart:find(' d="[^"]*inf'))
    end
  end)

  it("sets the final values and hyperparameters of runs side by side", function()
    local page = page_of(
      header("a") .. '{"hyperparameters":{"lr":0.1,"sizes":[1,2]}}\n' .. line(45, '"loss/x":0.25'),
      header("b") .. '{"hyperparameters":{"lr":0.2,"sizes":[1,2]}}\n' .. line(1200, '"y":7')
    )
    assert.are.same({ "45", "1,200" }, cells_of(page, "last step"))
    assert.are.same({ "1 min 30 s", "40 min 0 s" }, cells_of(page, "training time"))
    assert.are.same({ "0.25", "&ndash;" }, cells_of(page, "loss/x"))
    assert.are.same({ "0.1", "0.2" }, cells_of(page, "lr"))
    assert.matches('<tr class="differs"><th>lr<', page, 1, true)
    assert.matches("<tr><th>sizes<", page, 1, true)
  end)

  it("tells runs of one name apart", function()
    assert.matches("a (2.jsonl)", page_of(log_of({ 1 }), log_of({ 2 })), 1, true)
  end)

  it("keeps users' text as text", function()
    local text = [[</title><i a=\"'&%s]]
    local page = page_of(
      header(text)
        .. ('{"hyperparameters":{"%s":{"%s":"%s"}}}\n'):format(text, text, text)
        .. line(0, ('"%s":"nan"'):format(text))
        .. line(1, ('"%s":1'):format(text))
    )
    assert.is_nil(page:find("<i a", 1, true))
    assert.matches("<h1>&lt;/title&gt;&lt;i a=&quot;&#39;&amp;%s</h1>", page, 1, true)
  end)

  it("reads a BOM, CRLF, blank lines and a cut last line like a clean file", function()
    local clean = log_of({ 3, 2 })
    local expected = page_of(clean)
    assert.are.equal(expected, page_of("\xEF\xBB\xBF" .. clean:gsub("\n", "\r\n\r\n")))
    assert.are.equal(expected, page_of(clean:sub(1, -2)))
    assert.are.equal(expected, page_of(clean .. '{"step":2,"time":4,"metrics":{"loss/x":1'))
    assert.are.equal(expected, page_of(clean .. '{"step":2,"\xC3'))
  end)

  it("makes a page of a run that has logged nothing", function()
    assert.are.same({ "0" }, cells_of(page_of(header("a")), "last step"))
  end)

  it("names other damage with its line", function()
    for contents, expected in pairs({
      [""] = "1.jsonl is empty",
      [log_of({ 1 }):gsub("\n", "\r")] = "1.jsonl:1: lines end in CR alone",
      ["step,loss\n"] = "1.jsonl:1: this line is not JSON",
      [line(0, '"x":1')] = "1.jsonl:1: this is no log of loggers.JSONLines",
      ["\xFF\xFE{\0"] = "saved as UTF-16",
      ['{"format":"etude-log","version":2}\n'] = "1.jsonl:1: the log's version is 2",
      [log_of({ 1 }) .. '{"step":\n' .. line(2, "")] = "1.jsonl:3: this line is not JSON",
      [log_of({ 1 }) .. "[1]\n"] = "1.jsonl:3: a line must hold one JSON object",
      [log_of({ 1 }) .. '{"time":1,"metrics":{}}\n'] = "1.jsonl:3: step must be a number",
      [log_of({ 1, '"1,5"' })] = "1.jsonl:3: loss/x has been a number, but is now '1,5'",
      [log_of({ 1 }) .. header("b")] = "1.jsonl:3: a second log starts here",
      [header("a") .. ("x"):rep(17 << 20)] = "1.jsonl:2: the line is longer than 16 MiB",
    }) do
      assert.matches(expected, problem_of(contents), 1, true)
    end
  end)

  it("finds the log in a folder, and never writes over one", function()
    local folder <close> = command.temporary_folder()
    folder:write("run/metrics.jsonl", log_of({ 1 }))
    local function run(...)
      return { command.run({ "report", ... }, { cwd = folder.path }) }
    end
    assert.are.same({ 0, "report.html\n", "" }, run("run/"))
    assert.matches("<h1>a</h1>", folder:read("report.html"), 1, true)

    assert.are.equal(2, run("run", "-o", "./run/metrics.jsonl")[1])
    assert.are.equal(log_of({ 1 }), folder:read("run/metrics.jsonl"))
    assert.are.equal(2, run("absent")[1])
    assert.matches("cannot write the report absent/a.html", run("run", "-o", "absent/a.html")[3])
  end)
end)
