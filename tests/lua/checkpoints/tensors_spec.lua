local command = require("support.command")
local etude = require("etude")
local small_run = require("support.small_run")
local suite = require("support.suite")

local TYPES = { "float64", "float32", "bfloat16", "float16", "int64", "int32", "uint8" }

local function file_of(header, data)
  return ("<s8"):pack(header) .. (data or "")
end

local function entry(name, dtype, shape, first, last)
  local text = '"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}'
  return text:format(name, dtype, shape, first, last)
end

describe("etude.save and etude.load", function()
  local folder = command.folder_for_each_test()
  local path
  before_each(function()
    path = folder.path .. "/t.safetensors"
  end)

  it("write the bytes that the format lays down", function()
    etude.save({ a = etude.tensor({ 7 }, "uint8"), b = etude.tensor({ 1.5, -2.0 }) }, path)
    local header = ("{%s,%s}"):format(entry("b", "F32", "2", 0, 8), entry("a", "U8", "1", 8, 9))
    local padded = header .. (" "):rep(-#header % 8)
    assert.are.equal(file_of(padded, ("<ffB"):pack(1.5, -2, 7)), folder:read("t.safetensors"))
  end)

  it("keep every type, rank and name", function()
    local saved = {
      flags = etude.tensor({ true, false }),
      scalar = etude.tensor(math.mininteger),
      empty = etude.zeros({ 2, 0, 3 }),
      ['é "\n/'] = etude.tensor({ math.huge }),
    }
    for _, dtype in ipairs(TYPES) do
      saved[dtype] = etude.tensor({ { 1, 2, 3 }, { 4, 5, 200 } }, dtype)
    end
    etude.save(saved, path)
    local loaded = etude.load(path)
    for name, tensor in pairs(saved) do
      assert.are.equal(tensor:describe(), loaded[name]:describe())
      assert.are.same(tensor:totable(), loaded[name]:totable())
    end
    etude.save({}, path)
    assert.are.same({}, etude.load(path))
  end)

  it("write any layout in row-major order", function()
    local x = etude.tensor({ { 1, 2, 3 }, { 4, 5, 6 } })
    etude.save({ x = x:transpose(1, 2) }, path)
    etude.save({ x = etude.tensor({ { 1, 4 }, { 2, 5 }, { 3, 6 } }) }, folder.path .. "/new/plain")
    assert.are.equal(folder:read("new/plain"), folder:read("t.safetensors"))
  end)

  it("read any byte that is not 0 as true", function()
    folder:write("t.safetensors", file_of("{" .. entry("a", "BOOL", "2", 0, 2) .. "}", "\7\0"))
    assert.are.equal(1, etude.load(path).a:sum():item())
  end)

  it("refuse what cannot be saved, and leave the old file", function()
    folder:write("t.safetensors", "old")
    local one = etude.tensor(1)
    for message, given in pairs({
      ["'a' must be a tensor"] = { a = 1 },
      ["UTF%-8 text, and not 1"] = { one },
      ["not '__metadata__'"] = { __metadata__ = one },
      ["such as model:state_dict"] = small_run.model(),
    }) do
      assert.error_matches(function()
        etude.save(given, path)
      end, message)
    end
    assert.are.equal("old", folder:read("t.safetensors"))
  end)

  it("neither replace a pipe nor wait for one", function()
    command.execute({ "mkfifo", path })
    assert.error_matches(function()
      etude.save({}, path)
    end, "not a regular file")
    assert.error_matches(function()
      etude.load(path)
    end, "not a regular file")
  end)

  local a = entry("a", "U8", "2", 0, 2)
  local function with(text, data)
    return file_of("{" .. text .. "}", data)
  end
  for message, contents in pairs({
    ["cut short after 0 bytes"] = "",
    ["within its header"] = ("<I8"):pack(99999999) .. "{",
    ["a zip archive"] = "PK\3\4\0\0\8\8\0\0",
    ["a Git LFS pointer"] = "version 1\noid sha256:0\n",
    ["not valid JSON"] = file_of("{"),
    ["duplicate object key"] = with(a .. "," .. a, "xx"),
    ["not a JSON object"] = file_of("[]"),
    ["the limit is 1048576"] = file_of("[" .. ("{},"):rep(1 << 20) .. "{}]"),
    ["must map names to strings"] = with('"__metadata__":{"a":1}'),
    ["cut short: it has"] = with(a, "x"),
    ["too long"] = with(a, "xxx"),
    ["'b' overlaps"] = with(a .. "," .. entry("b", "U8", "2", 1, 3), "xxx"),
    ["after a gap"] = with(entry("a", "U8", "1", 1, 2), "xx"),
    ["do not match its 2 bytes"] = with(entry("a", "F32", "1", 0, 2), "xx"),
    ["do not match its 0 bytes"] = with(entry("a", "U8", "4294967296,4294967296", 0, 0)),
    ["lacks a valid dtype, shape"] = with(entry("a", "U8", "-1", 0, 0)),
    ["more than 8 axes"] = with(entry("a", "U8", "1,1,1,1,1,1,1,1,1", 0, 1), "x"),
    ["unknown type 'Q'"] = with(entry("a", "Q", "1", 0, 1), "x"),
    ["the type I16, which Etude lacks"] = with(entry("a", "I16", "1", 0, 2), "xx"),
  }) do
    it("refuse a file by name: " .. message, function()
      folder:write("t.safetensors", contents)
      assert.error_matches(function()
        etude.load(path)
      end, "t%.safetensors: .*" .. message)
    end)
  end

  local function python(source)
    return command.output_of({ suite.torch_python, "-c", source }, { cwd = folder.path })
  end

  suite.it_with_peers("agree with the safetensors package, in both directions", function()
    local ours = { bool = etude.tensor({ { true, true, true }, { true, true, true } }) }
    for _, dtype in ipairs(TYPES) do
      ours[dtype] = etude.tensor({ { 1, 2, 3 }, { 4, 5, 200 } }, dtype)
    end
    etude.save(ours, path)
    local weights = small_run.fit(folder.path .. "/run")

    local printed = python([[
import json, torch, zlib
from safetensors import safe_open
from safetensors.torch import load_file, save_file
ours = load_file("t.safetensors")
theirs = {name: torch.tensor([ [1, 2, 3], [4, 5, 200] ]).to(getattr(torch, name)) for name in ours}
assert len(ours) == 8
assert all(ours[n].dtype == t.dtype and ours[n].equal(t) for n, t in theirs.items())
save_file(theirs, "theirs")
save_file({"x": torch.arange(3.0), "none": torch.zeros(0, 2)}, "noted", {"format": "pt"})

with safe_open("run/latest", "pt") as file:
    seal = file.metadata()["etude.crc32"]
    assert json.loads(file.metadata()["etude.state"])["timestamp"]["batch"] == 8
    print(file.get_tensor("model/module.0.weight")[2, 3].item().hex())
contents = open("run/latest", "rb").read()
assert "%08x" % zlib.crc32(contents.replace(seal.encode(), b"0" * 8, 1)) == seal
]])
    assert.are.equal(weights["module.0.weight"][3][4], tonumber(printed))
    assert.are.equal(folder:read("theirs"), folder:read("t.safetensors"))
    local noted = etude.load(folder.path .. "/noted")
    assert.are.same({ 0, 1, 2 }, noted.x:totable())
    assert.are.same({ 0, 2 }, noted.none:shape())
  end)
end)
