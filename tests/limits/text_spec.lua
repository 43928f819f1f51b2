require("limits.support.areas").test("text")
