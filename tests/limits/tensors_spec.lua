require("limits.support.areas").test("tensors")
