-- The one part is a file of loggers.JSONLines, which `etude report` draws.
local files = require("fuzz.parsers.files")
local log = require("etude.cli.report.log")
local page = require("etude.cli.report.page")

local target = {}

function target.seeds()
  return {
    {
      '{"format":"etude-log","version":1,"run_name":"first"}\n'
        .. '{"hyperparameters":{"width":8,"layers":[1,2],"optimizer":{"lr":0.1}}}\n'
        .. '{"step":1,"time":0.25,"metrics":{"loss/train/total":2,"note":"a"}}\n'
        .. '{"step":2,"time":0.5,"metrics":{"loss/train/total":"nan","accuracy":0.5}}\n'
        .. '{"step":3,"time":0.75,"metrics":{"loss/train/total":0.125,"accuracy":0.75}}\n',
    },
  }
end

function target.read(contents)
  local html = page.render({ log.read(files.write("metrics.jsonl", contents)) })
  files.promise(utf8.len(html) and not html:find("<script"), "a log's text stays text")
end

return target
