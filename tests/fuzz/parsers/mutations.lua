-- A change of random bytes seldom leaves JSON well formed, so half of the changes replace one of its
-- values, with an odd one or with another of the same input.
local mutations = {}

-- stylua: ignore
local ODD_VALUES = {
  "null", "true", "false", "[]", "{}", "[[]]", "[1]", '["a"]', '{"a":1}', '""', '"a"', '"../a"',
  "0", "1", "2", "-1", "0.5", "255", "65536", "2147483647", "2147483648", "4294967296",
  "9223372036854775807", "-9223372036854775808", "1e300",
}
local VALUE_PATTERNS = { '[:,%[]%s*()%b""()', "()%-?%d[%d.]*()", "()%b[]()", ":%s*()%b{}()" }

local function pick(list)
  return list[math.random(#list)]
end

local function spans_of(input, pattern)
  local spans = {}
  for first, after in input:gmatch(pattern) do
    spans[#spans + 1] = { first = first, after = after }
  end
  return spans
end

-- Gives nil to leave the change to libFuzzer.
function mutations.replace_value(input, seed)
  math.randomseed(seed)
  if math.random(2) == 1 or not input:find('{%s*"') then
    return nil
  end
  local spans = spans_of(input, pick(VALUE_PATTERNS))
  if #spans == 0 then
    return nil
  end
  local span, other = pick(spans), pick(spans)
  local value = math.random(3) == 1 and input:sub(other.first, other.after - 1) or pick(ODD_VALUES)
  return input:sub(1, span.first - 1) .. value .. input:sub(span.after)
end

return mutations
