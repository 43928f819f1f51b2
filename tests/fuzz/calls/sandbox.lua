-- Keeps this process off the network and inside its scratch folder, whatever a call is given.
local native = require("etude.native")

local sandbox = {}

local function refuse_network()
  error("the network is switched off", 0)
end

local function switch_off_network(check_path)
  native.download, native.http_exchange, native.open_http =
    refuse_network, refuse_network, refuse_network
  native.join_ranks = refuse_network -- Open MPI would start a daemon, and it leaks
  local open_store = native.open_store
  function native.open_store(kind, settings, ...)
    if kind ~= "folder" then
      refuse_network()
    end
    check_path(settings.address)
    return open_store(kind, settings, ...)
  end
end

local function confine_files(folder, check_path)
  native.follow_paths(check_path)
  local open, remove, rename, temporaries = io.open, os.remove, os.rename, 0
  rawset(io, "open", function(path, mode)
    local is_about_process = mode ~= "w" and tostring(path):find("^/proc/")
    return open(is_about_process and path or check_path(path), mode)
  end)
  rawset(os, "remove", function(path)
    return remove(check_path(path))
  end)
  rawset(os, "rename", function(from, to)
    return rename(check_path(from), check_path(to))
  end)
  rawset(os, "tmpname", function()
    temporaries = temporaries + 1
    return ("%s/temporary-%d"):format(folder, temporaries)
  end)
end

-- `on_escape` hears of each path that is refused.
function sandbox.enter(folder, on_escape)
  local function check_path(path)
    local text = tostring(path)
    local is_elsewhere = text:find("^/") and (text .. "/"):sub(1, #folder + 1) ~= folder .. "/"
    if text == "" or is_elsewhere or ("/" .. text .. "/"):find("/%.%./") then
      on_escape(text)
      error("a path outside the scratch folder", 0)
    end
    return path
  end
  switch_off_network(check_path)
  confine_files(folder, check_path)
end

return sandbox
