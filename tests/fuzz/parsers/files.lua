-- What the targets share. They mend lengths and checksums, which a fuzzer would never guess.
local native = require("etude.native")

local files = {}

function files.write(path, contents)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(contents))
  return path
end

function files.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

-- Makes the folder if it is missing, and removes all that it holds.
function files.empty_folder(path)
  local failure = native.prepare_file(path .. "/file")
  assert(not failure, failure)
  for name, kind in pairs(native.folder_entries(path)) do
    assert(name ~= "." and name ~= "..", "the listing leads out of the folder")
    if kind == "folder" then
      files.empty_folder(path .. "/" .. name)
    end
    os.remove(path .. "/" .. name)
  end
  return path
end

-- Gives the header and the elements of a safetensors file.
function files.split_safetensors(path)
  local contents = files.read(path)
  local header, after = string.unpack("<s8", contents)
  return header, contents:sub(after)
end

function files.join_safetensors(header, elements)
  local contents = string.pack("<s8", header) .. elements
  local opening, rest =
    contents:match('^(........{"__metadata__":{"etude.crc32":")%x%x%x%x%x%x%x%x(.*)')
  if not opening then
    return contents
  end
  return opening .. ("%08x"):format(native.log_crc32(opening .. "00000000" .. rest)) .. rest
end

-- Reads the first samples and the last.
function files.read_samples(dataset)
  for _, index in ipairs({ 1, 2, #dataset }) do
    if index >= 1 and index <= #dataset then
      dataset:get(index)
    end
  end
  native.functions.synchronize()
end

function files.promise(holds, promise)
  assert(holds, "broken promise: " .. promise)
end

return files
