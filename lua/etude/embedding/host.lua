---`etude.host`: what a C program has given to its recipes, by name. Under the command it is empty.
---@type table<string, any>
return {}
