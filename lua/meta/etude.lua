---@meta _
---The members that lua/etude/init.lua loads on first use.

---@class etude: etude.Functions
---@field Classifier fun(module: etude.Module, options?: table): etude.Model With cross-entropy and accuracy.
---@field Regressor fun(module: etude.Module, options?: table): etude.Model With the mean squared error.
---@field Evaluator etude.Evaluator
---@field Profiler etude.Profiler
---@field Store etude.Store
---@field Tokenizer etude.Tokenizer
---@field functional table<string, fun(...: any): ...> The methods, for a loop of your own.
---@field host table<string, any> What a C program has given to its recipes.
---@field dist any
---@field hub any
---@field lora any
---@field surgery any
---@field Trainer etude.Trainer
---@field options fun(schema: etude.Schema, arguments?: string[]): table<string, any>
---@field algorithms etude.algorithms
---@field callbacks etude.callbacks
---@field loggers etude.loggers
---@field metrics etude.metrics
---@field models etude.models
---@field nn etude.nn
---@field optim etude.optim
---@field schedulers etude.schedulers
local etude = {}

etude.Time = require("etude.time")
etude.algorithm = require("etude.algorithm").define
etude.batch_field = require("etude.model").batch_field
etude.callback = require("etude.listener").define
etude.checkpoint = require("etude.native").checkpoint
etude.data = require("etude.data")
etude.export = require("etude.serving.export")
etude.fail = require("etude.errors").fail
etude.is_rehearsing = require("etude.trainer.rehearsal").is_running
etude.load = require("etude.checkpoints.tensors").load
etude.load_model = require("etude.serving.load")
etude.metric = require("etude.metric").define
etude.model = require("etude.model").define
etude.operator = require("etude.operator")
etude.optimizer = require("etude.optim.custom").define
etude.option = require("etude.option")
etude.random = require("etude.random")
etude.save = require("etude.checkpoints.tensors").save
etude.save_image = require("etude.save_image")
etude.save_model = require("etude.serving.save")
etude.seed = require("etude.random").seed
etude.trace = require("etude.program.trace")
etude.warn = require("etude.errors").warn
