std = "lua54"
max_line_length = 100
max_comment_line_length = 120
self = false

files["tests/**/*.lua"] = { std = "+busted" }

-- Annotations only: these functions have no bodies.
files["lua/meta/"] = { unused = false }
