require("limits.support.areas").test("runs")
