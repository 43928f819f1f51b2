-- Inputs of a given size or depth.
local inputs = {}

-- So many tables, each within the last.
function inputs.nested(depth, innermost)
  local value = { innermost }
  for _ = 2, depth do
    value = { value }
  end
  return value
end

-- `item` is a value, or a function of the position.
function inputs.list(count, item)
  local list = {}
  for position = 1, count do
    list[position] = type(item) == "function" and item(position) or item
  end
  return list
end

-- The format, filled in with each number from 1, between commas.
function inputs.numbered(count, format)
  local items = inputs.list(count, function(number)
    return (format:gsub("#", number))
  end)
  return table.concat(items, ",")
end

-- Twenty tables, each of which refers to all.
function inputs.tangle()
  local nodes = inputs.list(20, function()
    return {}
  end)
  for _, node in ipairs(nodes) do
    table.move(nodes, 1, #nodes, 1, node)
  end
  return nodes[1]
end

-- A file of so many bytes, in which zeros follow `start` and take no room on the disk.
function inputs.sparse(folder, name, start, bytes)
  local file <close> = assert(io.open(folder:write(name, start), "r+b"))
  assert(file:seek("set", bytes - 1))
  assert(file:write("\0"))
end

-- JSON of so many bytes.
function inputs.padded(json, bytes)
  return json .. (" "):rep(bytes - #json)
end

-- The JSON, with a list in place of "FILL" that brings it to so many values. Its strings must have
-- no comma or bracket.
function inputs.filled(json, values)
  local _, own = json:gsub("[,[{]", "")
  local before, after = json:match("^(.*)FILL(.*)$")
  return before .. "[0" .. (",0"):rep(values - own - 1) .. "]" .. after
end

function inputs.safetensors(header)
  return string.pack("<I8", #header) .. header
end

return inputs
