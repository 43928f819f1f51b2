---Reads the recipes of a comparison, with their arguments and names, from the command line.
local failure = require("etude.cli.failure")
local files = require("etude.cli.compare.files")

local recipes = {}

---A recipe with its arguments, and perhaps without one of its algorithms.
---@class etude.cli.Variant
---@field name string
---@field path string
---@field digest string
---@field arguments string[]
---@field lengths number[] In rising order.
---@field without? string
---@field whole? etude.cli.Variant The one that has that algorithm.

---@param word string
---@return boolean
local function is_recipe(word)
  return word:lower():find("%.lua$") ~= nil and not word:find("^[%w_.-]+=")
end

---@param words string[]
---@return etude.cli.Variant[]
local function split(words)
  local found = {}
  for index, word in ipairs(words) do
    if index == 1 or is_recipe(word) then
      local digest, problem = files.digest(word)
      if not digest then
        failure.usage("cannot open the recipe " .. problem)
      end
      found[#found + 1] = { path = word, digest = digest, arguments = {} }
    else
      table.insert(found[#found].arguments, word)
    end
  end
  return found
end

---@param variant etude.cli.Variant
---@param all etude.cli.Variant[]
---@return string name Its file's, with what tells it from others of that file name.
local function default_name(variant, all)
  local file, uses, namesakes, has_twin_file = variant.path:match("[^/]*$"), {}, 0, false
  for _, other in ipairs(all) do
    if other.path:match("[^/]*$") == file then
      namesakes, has_twin_file = namesakes + 1, has_twin_file or other.path ~= variant.path
      for _, word in ipairs(other.arguments) do
        uses[word] = (uses[word] or 0) + 1
      end
    end
  end
  local words = { ((has_twin_file and variant.path or file):gsub("%.lua$", "")) }
  for _, word in ipairs(variant.arguments) do
    words[#words + 1] = uses[word] < namesakes and word or nil
  end
  return table.concat(words, " ")
end

---@param words string[]
---@param names? string[]
---@return etude.cli.Variant[] variants The baseline first. They have no lengths yet.
function recipes.read(words, names)
  local variants, taken = split(words), {}
  if #variants < 2 then
    failure.usage("give a baseline and at least one more recipe, each a file that ends in .lua")
  elseif names and #names ~= #variants then
    failure.usage(("--names has %d names for %d recipes"):format(#names, #variants))
  end
  for index, variant in ipairs(variants) do
    variant.name = names and names[index] or default_name(variant, variants)
    if taken[variant.name] then
      local problem = "two recipes are called '%s'; give each its own arguments, or its own --names"
      failure.usage(problem:format(variant.name))
    end
    taken[variant.name] = true
  end
  return variants
end

return recipes
