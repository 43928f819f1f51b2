local suite = require("support.suite")

-- Runs host.c.
local function asking(kind)
  return function(amount)
    return { suite.command:match("^(.*)/") .. "/tests/limits/limits_host", kind, amount }
  end
end

return {
  heading = "The C API",
  {
    what = "Fields of a sample, in a host's data set or queue",
    limit = 16,
    says = "from 1 to 16 fields",
    words = asking("fields"),
  },
  {
    what = "Name of a field",
    limit = 63,
    says = "a name of 1 to 63 bytes",
    words = asking("name"),
  },
  {
    what = "Elements of a field",
    limit = (1 << 31) - 1,
    says = "from 1 to 2^31 - 1 elements",
    words = asking("elements"),
  },
  {
    what = "Arguments of a host's function",
    limit = 8,
    says = "takes at most 8 arguments",
    words = asking("arguments"),
  },
  {
    what = "Inputs of a host's operator",
    limit = 8,
    says = "from 1 to 8",
    words = asking("inputs"),
  },
}
