-- Usage: etude run exercise_store.lua ADDRESS [EXTRA_OBJECTS], in a scratch folder, on an empty store.
local assert = require("luassert")
local etude = require("etude")
local utils = require("pl.utils")

local store = etude.Store(arg[1])
local ODD_NAME = "below/é +&=%?#<.txt"
local large = ("0123456789"):rep(900000)

assert.are.same({}, store:list())
store:write("a", "hello")
store:write("empty", "")
store:write(ODD_NAME, "odd")
utils.writefile("large", large, true)
store:upload("large", "large")

local expected = { a = 5, empty = 0, large = #large }
for number = 1, tonumber(arg[2] or 0) do
  store:write("extra-" .. number, "")
  expected["extra-" .. number] = 0
end
assert.are.same(expected, store:list(0))
expected[ODD_NAME] = 3
assert.are.same(expected, store:list())

assert.are.equal("", store:read("empty"))
assert.are.equal("odd", store:below("below"):read(ODD_NAME:match("/(.*)")))
assert.are.equal("ell", store:read("a", { first = 1, bytes = 3 }))
assert.are.equal("lo", store:read("a", { first = 3, bytes = 99 }))
assert.are.equal("", store:read("a", { first = 5 }))
assert.is_true(store:download("large", "copy"))
assert.is_true(utils.readfile("copy", true) == large)

store:remove("a")
store:remove("a")
local contents, problem = store:read("a")
assert.is_nil(contents)
assert.matches(store.address .. "/a: ", problem, 1, true)
assert.error_matches(function()
  store:write("../a", "")
end, "is refused")
