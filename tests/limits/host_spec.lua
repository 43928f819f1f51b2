require("limits.support.areas").test("host")
