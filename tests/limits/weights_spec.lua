require("limits.support.areas").test("weights")
