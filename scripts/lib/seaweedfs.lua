---Starts SeaweedFS as an S3 server on loopback, with one bucket, and signatures enforced. For the
---tests and the benchmark; ETUDE_WEED names the program.
local etude = require("etude")
local native = require("etude.native")
local socket = require("socket")

local seaweedfs = { BUCKET = "s3://bucket" }

local START_SECONDS, LOOK_SECONDS, LIFE_SECONDS = 90, 0.1, 1200
local ACCESS_KEY, SECRET_KEY = "etude-access", "etude/secret+key"
local IDENTITIES = [[{"identities": [{
  "name": "etude",
  "credentials": [{"accessKey": "%s", "secretKey": "%s"}],
  "actions": ["Admin", "Read", "List", "Write"]
}]}]]

---@class etude.SeaweedFS
---@field env table<string, string|false> The variables by which a process finds it, and no other.
---@field secret string
---@field pid integer
---@field output file*
local Server = {}
Server.__index = Server

function Server:stop()
  os.execute("kill -KILL -" .. self.pid) -- `timeout` leads a group of its own
  self.output:close()
end
Server.__close = Server.stop

---@param word string
---@return string
local function quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

---@return string flags
---@return table<string, integer> ports
local function choose_ports()
  local held, flags, ports = {}, {}, {}
  for _, part in ipairs({ "master", "volume", "filer", "s3" }) do
    for _, name in ipairs({ part .. ".port", part .. ".port.grpc" }) do
      held[#held + 1] = assert(socket.bind("127.0.0.1", 0))
      ports[name] = math.tointeger(select(2, held[#held]:getsockname()))
      flags[#flags + 1] = ("-%s=%d"):format(name, ports[name])
    end
  end
  for _, listener in ipairs(held) do
    listener:close()
  end
  return table.concat(flags, " "), ports
end

---To the filer, a bucket is a folder.
---@param port integer
---@return boolean
local function make_bucket(port)
  local client = socket.connect("127.0.0.1", port)
  if not client then
    return false
  end
  client:settimeout(1)
  client:send("POST /buckets/bucket/ HTTP/1.0\r\nContent-Length: 0\r\n\r\n")
  local answer = client:receive() or ""
  client:close()
  return answer:find(" 201 ") ~= nil
end

---@param endpoint string
---@return boolean
local function refuses_strangers(endpoint)
  local settings = { address = "", url = endpoint .. "/bucket" }
  local store = native.open_store("web", settings, 0, 0, 1)
  local _, problem = pcall(store.read, store, "anything")
  return tostring(problem):find("status 403") ~= nil
end

---@param folder string An empty one, for its data and its log.
---@return etude.SeaweedFS
function seaweedfs.start(folder)
  etude.Store(folder):write("identities.json", IDENTITIES:format(ACCESS_KEY, SECRET_KEY))
  local flags, ports = choose_ports()
  local line = table.concat({
    ("echo $$; cd %s && exec timeout -s KILL %d"):format(quote(folder), LIFE_SECONDS),
    quote(assert(os.getenv("ETUDE_WEED"), "ETUDE_WEED must name SeaweedFS's weed")),
    "-logtostderr server -ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -master.telemetry=false",
    "-master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=32 -volume.minFreeSpace=0",
    "-s3 -s3.config=identities.json -s3.port.iceberg=0",
    "-filer.localSocket=filer.socket -s3.localSocket=s3.socket",
    flags,
    ">log 2>&1",
  }, " ")
  local output, endpoint = assert(io.popen(line)), "http://127.0.0.1:" .. ports["s3.port"]
  local server =
    setmetatable({ pid = output:read("n"), output = output, secret = SECRET_KEY }, Server)
  server.env = {
    AWS_ENDPOINT_URL_S3 = endpoint,
    S3_ENDPOINT_URL = endpoint,
    AWS_ACCESS_KEY_ID = ACCESS_KEY,
    AWS_SECRET_ACCESS_KEY = SECRET_KEY,
    AWS_SESSION_TOKEN = false,
    AWS_PROFILE = false,
    AWS_DEFAULT_REGION = "us-east-1",
    AWS_CONFIG_FILE = folder .. "/none",
    AWS_SHARED_CREDENTIALS_FILE = folder .. "/none",
    AWS_EC2_METADATA_DISABLED = "true",
  }

  local deadline, has_bucket = etude.now() + START_SECONDS, false
  repeat
    if etude.now() > deadline then
      server:stop()
      error("SeaweedFS did not start:\n" .. (etude.Store(folder):read("log") or ""))
    end
    native.pause(LOOK_SECONDS)
    has_bucket = has_bucket or make_bucket(ports["filer.port"])
  until has_bucket and refuses_strangers(endpoint)
  return server
end

return seaweedfs
