require("limits.support.areas").test("stores")
