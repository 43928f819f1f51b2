require("limits.support.areas").test("mds")
