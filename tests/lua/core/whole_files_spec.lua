local command = require("support.command")
local native = require("etude.native")

-- Exports, images, traces, downloads and a host's checkpoints are all written this way.
describe("a file that is written whole", function()
  it("does not take the place of a pipe", function()
    local folder <close> = command.temporary_folder()
    local pipe = folder.path .. "/pipe"
    assert.are.equal(0, (command.execute({ "mkfifo", pipe })))
    assert.error_matches(function()
      native.write_whole_file(pipe, "text")
    end, "pipe: this is a pipe or a device, not a regular file")
    assert.are.equal(0, (command.execute({ "test", "-p", pipe })))
  end)

  it("is refused for a folder before the work is done", function()
    local folder <close> = command.temporary_folder()
    assert.error_matches(function()
      native.check_writable(folder.path)
    end, "this is a folder, not a regular file")
  end)
end)
