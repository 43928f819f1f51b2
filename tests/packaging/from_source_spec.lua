-- Each of these builds all of Etude again.
local command = require("support.command")
local suite = require("support.suite")
local support = require("packaging.support")

-- A repository whose one commit is the working tree.
local function snapshot(folder)
  support.shell(
    [[
      mkdir "$COPY"
      git ls-files -z --cached --others --exclude-standard |
        tar --null --files-from - --ignore-failed-read -c | tar -x -C "$COPY"
      cd "$COPY"
      git init --quiet --initial-branch snapshot
      git add --all
      git -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet -m snapshot
    ]],
    { cwd = suite.root, env = { COPY = folder.path .. "/etude" } }
  )
  return folder.path .. "/etude"
end

describe("the quickstart", function()
  support.it_long("runs from the rock, in stock Lua", function()
    local folder <close> = command.temporary_folder()
    local luarocks = "luarocks --lua-version 5.4 --tree " .. command.quote(folder.path .. "/rocks")
    support.shell(luarocks .. " make scripts/packaging/etude-dev-1.rockspec && rm -rf build", {
      cwd = snapshot(folder),
      env = { ETUDE_CMAKE_OPTIONS = "-DETUDE_WITH_CUDA=OFF" },
      timeout = support.build_timeout,
    })
    local in_tree = ('eval "$(%s path)" && exec lua5.4 "$0"'):format(luarocks)
    support.check_quickstart(folder, { "sh", "-c", in_tree })
  end)

  support.it_long("runs from a CMake project that fetches Etude", function()
    local folder <close> = command.temporary_folder()
    local repository = "-DREPOSITORY=file://" .. snapshot(folder)
    local built =
      support.build_project(folder, repository, "-DTAG=snapshot", "-DETUDE_WITH_CUDA=OFF")
    support.check_quickstart(folder, { built .. "/own_lua" })
    for _, program in ipairs({ "/shared", "/static" }) do
      local output = command.output_of({ built .. program, support.line_recipe })
      assert.are.equal(support.fitted_line, output)
    end
  end)
end)
