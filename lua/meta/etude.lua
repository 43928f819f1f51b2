---@meta _
---The members that lua/etude/init.lua loads on first use.

---@class etude: etude.Functions
---A model of `batch.input`, with cross-entropy as its loss. It measures accuracy, and in evaluation
---cross-entropy too.
---@field Classifier fun(module: etude.Module, options?: table): etude.Model
---A model of `batch.input`, with the mean squared error as its loss, and in evaluation as its
---metric.
---@field Regressor fun(module: etude.Module, options?: table): etude.Model
---Calls a function or a module, and has backward compute again what it made on the way.
---@field checkpoint fun(run: function|etude.Module, ...: any): ...
---@field Evaluator etude.Evaluator
---Times a Trainer's steps. After `skip_first` batches of an epoch, it repeats a cycle of `wait`,
---`warmup` and `active` ones.
---@field Profiler etude.Profiler
---@field Store etude.Store
---@field Tokenizer etude.Tokenizer
---@field functional etude.functional The methods, for a loop of your own.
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
