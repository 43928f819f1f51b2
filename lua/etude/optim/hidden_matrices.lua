---Which parameters Muon suits: the matrices between a model's input and its head. The answer depends
---on structure alone, so that a resumed run gets the same.
local class = require("etude.class")
local members = require("etude.nn.members")
local native = require("etude.native")

---@param tensor etude.Tensor
---@return boolean
local function is_matrix(tensor)
  return tensor:dim() >= 2 and tensor:size(1) > 1 and tensor:size(2) > 1
end

---@param member etude.Member
---@return boolean
local function is_embedding(member)
  return class.is_instance(member.holder, require("etude.nn").Embedding)
    or tostring(member.key):find("embed") ~= nil
end

---What a weight has in common with its like in another block.
---@param member etude.Member
---@return string
local function kind_of(member)
  return member.name:gsub("%d+", "") .. table.concat(member.value:shape(), " ")
end

---A model may end in a block, and get its outputs from the embedding.
---@param weights etude.Member[]
---@return etude.Member?
local function head_of(weights)
  local last = weights[#weights]
  for index = 1, #weights - 1 do
    if kind_of(weights[index]) == kind_of(last) then
      return nil
    end
  end
  return #weights > 1 and last or nil
end

---@param module etude.Module
---@return table<any, boolean> # By identity.
local function embeddings_and_head(module)
  local weights, found = {}, {}
  for _, member in ipairs(members.list(module)) do
    if member.role == "parameter" and member.value:dim() >= 2 then
      weights[#weights + 1] = member
      if is_embedding(member) then
        found[native.identity(member.value)] = true
      end
    end
  end
  local head = head_of(weights)
  if head then
    found[native.identity(head.value)] = true
  end
  return found
end

---@param target etude.Module|table A module, or a table of tensors.
---@return fun(parameter: etude.Tensor): boolean is_hidden_matrix
return function(target)
  local at_the_ends = members.role_of(target) and embeddings_and_head(target) or {}
  return function(parameter)
    return is_matrix(parameter) and not at_the_ends[native.identity(parameter)]
  end
end
