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

  it("does not take the place of a link such as /dev/stdout", function()
    local folder <close> = command.temporary_folder()
    command.output_of({ "ln", "-s", "/proc/self/fd/1", folder.path .. "/stdout" })
    local source = 'require("etude.native").write_whole_file("stdout", "text")'
    local _, _, stderr = command.run_source(source, { cwd = folder.path })
    assert.matches("stdout: this is a pipe or a device", stderr)
  end)

  it("is refused for a folder before the work is done", function()
    local folder <close> = command.temporary_folder()
    assert.error_matches(function()
      native.check_writable(folder.path)
    end, "this is a folder, not a regular file")
  end)

  it("stays as it was if the next write fails half way", function()
    local folder <close> = command.temporary_folder()
    folder:write("out/kept", "before")
    folder:write(
      "recipe.lua",
      [[
    local write, piece = require("etude.native").write_whole_file, ("x"):rep(3 << 20)
    print(pcall(write, "out/kept", piece .. piece .. piece))
    print(pcall(write, "out/kept", { piece, piece, piece }))
  ]]
    )
    local limited = 'ulimit -f 8192 && exec "$0" run recipe.lua' -- in blocks of 512 bytes
    local words = { "sh", "-c", limited, require("support.suite").command }
    local printed = command.output_of(words, { cwd = folder.path })
    assert.matches(("false\t[^\n]*out/kept[^\n]*too large\n"):rep(2), printed)
    assert.are.equal("before", folder:read("out/kept"))
    assert.are.equal("kept\n", command.output_of({ "ls", "-A", folder.path .. "/out" }))
  end)
end)
