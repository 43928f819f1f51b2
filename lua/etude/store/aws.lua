---Finds a bucket's endpoint, region and credentials in the variables and files that AWS's own tools
---read. It runs no program and asks no server for them.
local address = require("etude.store.address")
local errors = require("etude.errors")
local tables = require("etude.tables")
local trimmed = require("etude.logging.text").trimmed

local aws = {}

local LARGEST_FILE_BYTES = 16 << 20
local USUAL_REGION = "us-east-1"
local OTHER_SOURCES =
  { "credential_process", "role_arn", "sso_session", "sso_start_url", "web_identity_token_file" }

---@param ... string
---@return string? value Of the first that is set.
local function variable(...)
  for _, name in ipairs({ ... }) do
    local value = trimmed(os.getenv(name) or "")
    if value ~= "" then
      return value
    end
  end
  return nil
end

---An indented key below `s3 =` is named "s3.key".
---@param path_variable string
---@param name string Of the file in ~/.aws.
---@return table<string, table<string, string>> sections
local function read_sections(path_variable, name)
  local home = variable("HOME") or "/nonexistent"
  local path = (variable(path_variable) or ("~/.aws/" .. name)):gsub("^~", { ["~"] = home })
  local file <close> = io.open(path, "rb")
  local text = file and file:read(LARGEST_FILE_BYTES + 1) or ""
  if #text > LARGEST_FILE_BYTES then
    errors.fail("%s is larger than the limit of %d MiB", path, LARGEST_FILE_BYTES >> 20)
  end
  local sections, current, parent = { [""] = {} }, "", nil
  for line in text:gsub("^\xEF\xBB\xBF", ""):gmatch("[^\r\n]+") do
    local title = line:match("^%s*%[(.-)%]")
    local indent, key, value = line:match("^(%s*)([%w_]+)%s*[=:](.*)")
    value = value and trimmed(value)
    if title then
      title = trimmed(title):gsub("%s+", " ")
      sections[title] = sections[title] or {}
      current, parent = title, nil
    elseif key and parent and indent ~= "" then
      sections[current][parent .. "." .. key:lower()] = value
    elseif key then
      parent = value == "" and key:lower() or nil
      sections[current][key:lower()] = value ~= "" and value or nil
    end
  end
  return sections
end

---@param name? string
---@return table<string, string>
local function read_profile(name)
  local config = read_sections("AWS_CONFIG_FILE", "config")
  local keys = read_sections("AWS_SHARED_CREDENTIALS_FILE", "credentials")[name or "default"]
  local own = config["profile " .. (name or "default")]
    or (name or "default") == "default" and config.default
  if name and not (own or keys) then
    errors.fail("there is no AWS profile '%s' in ~/.aws/credentials or ~/.aws/config", name)
  end
  local services = own and config["services " .. (own.services or "")]
  return tables.merge(own or {}, services or {}, keys or {})
end

---@param profile table<string, string>
---@param is_chosen boolean The recipe names the profile, so it wins over the variables.
---@return { access_key?: string, secret_key?: string, session_token?: string }
local function credentials_of(profile, is_chosen)
  local found = {
    access_key = variable("AWS_ACCESS_KEY_ID"),
    secret_key = variable("AWS_SECRET_ACCESS_KEY"),
    session_token = variable("AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"),
  }
  if is_chosen or not (found.access_key or found.secret_key) then
    for _, source in ipairs(OTHER_SOURCES) do
      if profile[source] and (source == "role_arn" or not profile.aws_access_key_id) then
        local advice =
          "set the variables that `aws configure export-credentials --format env` gives"
        errors.fail("the AWS profile uses %s, which Etude does not; %s", source, advice)
      end
    end
    found = {
      access_key = profile.aws_access_key_id,
      secret_key = profile.aws_secret_access_key,
      session_token = profile.aws_session_token,
    }
  end
  if (found.access_key == nil) ~= (found.secret_key == nil) then
    errors.fail("AWS credentials need both an access key id and a secret access key")
  end
  for name, value in pairs(found) do
    if value:find("[^ -~]") then
      errors.fail("the AWS %s has a character that none can have", (name:gsub("_", " ")))
    end
  end
  return found
end

---@param bucket string
---@param endpoint? string
---@param region string
---@return string
function aws.bucket_url(bucket, endpoint, region)
  if endpoint then
    if not endpoint:find("^https?://[^/@?#%s]+[^@?#%s]*$") then
      local shown = address.is_remote(endpoint) and address.shown(endpoint)
        or endpoint:match("[^@]*$")
      errors.fail("an S3 endpoint is like https://host:port, without a login, but is '%s'", shown)
    end
    return endpoint:gsub("/+$", "") .. "/" .. bucket
  end
  local host = ("s3.%s.amazonaws.com%s"):format(region, region:find("^cn%-") and ".cn" or "")
  if bucket:find("^[a-z0-9-]+$") then -- a name with a dot would not match the certificate
    return ("https://%s.%s"):format(bucket, host)
  end
  return ("https://%s/%s"):format(host, bucket)
end

---@param url string
---@param options { endpoint?: string, region?: string, profile?: string }
---@return etude.StoreSettings
function aws.settings(url, options)
  local bucket, prefix = url:match("^%w+://([%w][%w._-]*)(.-)/*$")
  if not bucket or prefix:find("^[^/]") or (prefix .. "/"):find("/%.?%.?/") then
    errors.fail("'%s' is not like s3://bucket/folder", address.shown(url))
  end
  local profile = read_profile(options.profile or variable("AWS_PROFILE", "AWS_DEFAULT_PROFILE"))
  local region = options.region or variable("AWS_REGION", "AWS_DEFAULT_REGION") or profile.region
  if region and not region:find("^[%w_-]+$") then
    errors.fail("'%s' is no region, such as %s", region, USUAL_REGION)
  end
  local endpoint = options.endpoint
    or variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "S3_ENDPOINT_URL")
    or profile["s3.endpoint_url"]
    or profile.endpoint_url
  return tables.merge(credentials_of(profile, options.profile ~= nil), {
    address = "s3://" .. bucket .. prefix,
    url = aws.bucket_url(bucket, endpoint, region or USUAL_REGION),
    prefix = prefix ~= "" and prefix:sub(2) .. "/" or "",
    region = region or USUAL_REGION,
  })
end

---@return integer? retries
function aws.retries()
  local attempts = (variable("AWS_MAX_ATTEMPTS") or ""):match("^[1-9]%d?$")
  return attempts and math.tointeger(attempts - 1)
end

return aws
