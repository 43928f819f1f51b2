-- Saves UTF-8 text as other programs would.
local saving = {}

function saving.utf16(text, order)
  local units = {}
  for _, code in utf8.codes(text) do
    local above = code - 0x10000
    units[#units + 1] = above < 0 and string.pack(order .. "I2", code)
      or string.pack(order .. "I2I2", 0xD800 + (above >> 10), 0xDC00 + (above & 0x3FF))
  end
  return table.concat(units)
end

local WINDOWS_1252 = { ["€"] = "\x80", ["“"] = "\x93", ["„"] = "\x84" }

function saving.windows_1252(text)
  return (
    text:gsub(utf8.charpattern, function(character)
      return WINDOWS_1252[character] or string.char(utf8.codepoint(character))
    end)
  )
end

-- Each takes text that Windows-1252 can hold, with LF line ends.
saving.WAYS = {
  ["a BOM"] = function(text)
    return "\xEF\xBB\xBF" .. text
  end,
  ["CRLF"] = function(text)
    return (text:gsub("\n", "\r\n"))
  end,
  ["CR"] = function(text)
    return (text:gsub("\n", "\r"))
  end,
  ["UTF-16 LE"] = function(text)
    return saving.utf16(text, "<")
  end,
  ["UTF-16 BE"] = function(text)
    return saving.utf16(text, ">")
  end,
  ["UTF-16 LE, a BOM and CRLF"] = function(text)
    return saving.utf16("\u{FEFF}" .. text:gsub("\n", "\r\n"), "<")
  end,
  ["UTF-16 BE and a BOM"] = function(text)
    return saving.utf16("\u{FEFF}" .. text, ">")
  end,
  ["Windows-1252"] = saving.windows_1252,
}

return saving
