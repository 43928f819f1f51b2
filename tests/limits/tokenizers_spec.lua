require("limits.support.areas").test("tokenizers")
