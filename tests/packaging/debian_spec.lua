local command = require("support.command")
local suite = require("support.suite")
local support = require("packaging.support")

local on_debian = command.execute({ "dpkg-shlibdeps", "--version" }) == 0
local it_on_debian =
  suite.it_if(on_debian and not suite.sanitized, "needs dpkg, without sanitizers")

describe("the Debian package", function()
  it_on_debian("depends on what it loads, and runs the quickstart", function()
    local folder <close> = command.temporary_folder()
    local inside = { cwd = folder.path, env = { LD_LIBRARY_PATH = false } }
    local configuration = support.build .. "/CPackConfig.cmake"
    command.output_of({ "cpack", "--config", configuration, "-B", folder.path }, inside)
    support.shell("dpkg-deb --extract etude_*.deb root", inside)

    local depends = ", " .. support.shell("dpkg-deb --field etude_*.deb Depends", inside)
    local function is_needed(package)
      return depends:find(", " .. package:gsub("%p", "%%%0") .. "[ ,\n]") ~= nil
    end
    assert.is_true(is_needed("lua-argparse"), depends)
    assert.are.equal(suite.with_curl, is_needed("libcurl4"), depends)
    assert.is_false(is_needed("etude"), depends)

    local library = support.libraries(folder.path .. "/root") .. "/libetude.so"
    local dynamic = command.output_of({ "objdump", "-p", library })
    local linked = command.output_of({ "ldd", library })
    assert.matches("NEEDED +liblua", dynamic)
    for soname in dynamic:gmatch("NEEDED +(%S+)") do
      -- One from elsewhere, such as conda's oneDNN, has no package.
      if linked:find(soname:gsub("%p", "%%%0") .. " => /u?s?r?/?lib/") then
        local search = { "dpkg-query", "--search", "*/lib/*-linux-gnu/" .. soname }
        local owner = command.output_of(search):match("^[^:]+")
        assert.is_true(is_needed(owner), owner .. " is not among" .. depends)
      end
    end

    support.check_quickstart(folder, { "root/usr/bin/etude", "run" }, inside.env)
  end)
end)
