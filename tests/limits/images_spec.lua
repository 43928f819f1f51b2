require("limits.support.areas").test("images")
