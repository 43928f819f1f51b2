local command = require("support.command")
local native = require("etude.native")

describe("an outbox", function()
  it("stays bounded and meets its deadlines while its file is stuck", function()
    local folder <close> = command.temporary_folder()
    local pipe = folder.path .. "/pipe"
    assert.are.equal(0, (command.execute({ "mkfifo", pipe })))
    local outbox, megabyte, taken = native.open_log_file(pipe), ("x"):rep(1 << 20), 0
    for _ = 1, 100 do
      taken = taken + (outbox:post("append", megabyte) and 1 or 0)
    end
    assert.are.equal(63, taken)
    assert.is_false((outbox:flush(0.2)))

    local reader <close> = assert(io.open(pipe, "rb"))
    outbox:close(0.01)
    assert.is_false((outbox:post("append", "late")))
    assert.are.equal(#megabyte, #reader:read("a"))
  end)

  it("refuses to copy a pipe, which would hold up all later files", function()
    local folder <close> = command.temporary_folder()
    local pipe = folder.path .. "/pipe"
    assert.are.equal(0, (command.execute({ "mkfifo", pipe })))
    local outbox = native.open_attachments()
    outbox:post("copy", folder.path .. "/copy\0" .. pipe)
    assert.is_true((outbox:flush(60)))
    assert.are.equal(
      pipe .. ": this is a pipe or a device, not a regular file\n",
      outbox:take_replies()
    )
    outbox:close()
  end)

  it("delivers many small messages in order", function()
    local folder <close> = command.temporary_folder()
    local outbox, lines = native.open_log_file(folder.path .. "/new/log"), {}
    for index = 1, 50000 do
      lines[index] = index .. "\n"
      outbox:post("append", lines[index])
      outbox:flush(index % 10000 == 0 and 60 or 0)
    end
    outbox:close()
    assert.is_true(table.concat(lines) == folder:read("new/log"))
  end)
end)
