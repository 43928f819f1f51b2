local command = require("support.command")
local path = require("pl.path")
local suite = require("support.suite")
local support = require("packaging.support")

local output_of, shell = command.output_of, support.shell
local it_with_peers =
  suite.it_if(suite.peers and not suite.sanitized, "needs --peers, without sanitizers")

local SHARED = "$(pkg-config --cflags --libs etude)"
local STATIC = "-l:libetude.a -Wl,--as-needed $(pkg-config --static --cflags --libs etude)"

describe("an installed copy, moved elsewhere", function()
  local folder, prefix, libraries, outside, with_paths

  lazy_setup(function()
    if not suite.sanitized then
      folder = command.temporary_folder()
      prefix = support.install(folder)
      libraries = support.libraries(prefix)
      outside = { cwd = folder.path, env = { LD_LIBRARY_PATH = false, ETUDE_CUDA_PLUGIN = false } }
      with_paths = {
        cwd = folder.path,
        env = { PKG_CONFIG_PATH = libraries .. "/pkgconfig", LD_LIBRARY_PATH = libraries },
      }
    end
  end)

  lazy_teardown(function()
    if folder then
      folder:remove()
    end
  end)

  local function compile(source, flags)
    shell(("${CC:-cc} -o host %s %s"):format(command.quote(source), flags), with_paths)
  end

  local function libetude_of(program)
    return output_of({ "ldd", program }, outside):match("libetude%S* => (%S+)")
  end

  local function run_in_stock_lua(source)
    local setting = ("package.cpath = %q"):format(libraries .. "/lua/5.4/?.so")
    return output_of({ "lua5.4", "-e", setting, "-e", source }, outside)
  end

  local fit_the_line = ("dofile(%q):fit()"):format(support.line_recipe)

  support.it("has the command, which finds its own library", function()
    local etude = prefix .. "/bin/etude"
    assert.are.equal(libraries .. "/libetude.so.0", path.normpath(libetude_of(etude)))
    local recipe = folder:write("recipe.lua", fit_the_line)
    assert.are.equal(support.fitted_line, output_of({ etude, "run", recipe }, outside))
    assert.is_truthy(path.isfile(prefix .. "/share/man/man1/etude.1"))
  end)

  support.it("has the module for stock Lua", function()
    assert.are.equal(support.fitted_line, run_in_stock_lua(fit_the_line))
  end)

  support.it("looks for the CUDA plug-in where it installs it", function()
    local plugin = libraries .. "/etude/etude_cuda.so"
    assert.are.equal(path.isfile(support.build .. "/etude_cuda.so"), path.isfile(plugin))
    folder:write(path.relpath(plugin, folder.path), "not a library")
    local complaint = "did not load: [^\n]*/etude/etude_cuda.so"
    assert.matches(complaint, output_of({ prefix .. "/bin/etude", "info" }, outside))
    assert.matches(complaint, run_in_stock_lua("print(require('etude').find_gpu())"))
  end)

  support.it("serves pkg-config, shared and static, without Lua's headers", function()
    local source = support.project .. "/fit.c"
    compile(source, "-MD " .. SHARED)
    assert.not_matches("/lua%.h", shell("cat host*.d", outside))
    assert.are.equal(support.fitted_line, output_of({ "./host", support.line_recipe }, with_paths))

    compile(source, STATIC)
    assert.is_nil(libetude_of("./host"))
    assert.are.equal(support.fitted_line, output_of({ "./host", support.line_recipe }, outside))
  end)

  support.it("serves a host that has a Lua state", function()
    compile(support.project .. "/own_lua.c", "$(pkg-config --cflags --libs etude lua5.4)")
    local script = folder:write("script.lua", fit_the_line)
    assert.are.equal(support.fitted_line, output_of({ "./host", script }, with_paths))
  end)

  support.it("serves find_package, shared and static", function()
    local built = support.build_project(folder, "-DCMAKE_PREFIX_PATH=" .. prefix)
    assert.are.equal(libraries .. "/libetude.so.0", libetude_of(built .. "/shared"))
    assert.is_nil(libetude_of(built .. "/static"))
    for _, program in ipairs({ "/shared", "/static" }) do
      local output = output_of({ built .. program, support.line_recipe }, outside)
      assert.are.equal(support.fitted_line, output)
    end
  end)

  it_with_peers("passes the acceptance program host.c, under valgrind too", function()
    local source = suite.shared .. "/acceptance/host.c"
    compile(source, STATIC .. " -lm")
    assert.matches("^800 batches", output_of({ "./host" }, outside))

    compile(source, SHARED .. " -lm")
    assert.matches("^800 batches", output_of({ "./host" }, with_paths))
    local valgrind = { "valgrind", "--quiet", "--leak-check=full", "--error-exitcode=9", "./host" }
    assert.matches("^800 batches", output_of(valgrind, with_paths))
  end)
end)
