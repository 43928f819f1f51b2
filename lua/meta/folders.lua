---@meta
---The members that `lazy.folder` finds by name. tests/packaging/annotations_spec.lua keeps it whole.

---@class etude.algorithms
local algorithms = {}
algorithms.Alibi = require("etude.algorithms.alibi")
algorithms.AugMix = require("etude.algorithms.augmix")
algorithms.BlurPool = require("etude.algorithms.blurpool")
algorithms.ChannelsLast = require("etude.algorithms.channels_last")
algorithms.ColOut = require("etude.algorithms.colout")
algorithms.CutMix = require("etude.algorithms.cutmix")
algorithms.CutOut = require("etude.algorithms.cutout")
algorithms.EMA = require("etude.algorithms.ema")
algorithms.Factorize = require("etude.algorithms.factorize")
algorithms.FusedLayerNorm = require("etude.algorithms.fused_layernorm")
algorithms.GatedLinearUnits = require("etude.algorithms.gated_linear_units")
algorithms.GhostBatchNorm = require("etude.algorithms.ghost_batchnorm")
algorithms.GradientClipping = require("etude.algorithms.gradient_clipping")
algorithms.GyroDropout = require("etude.algorithms.gyro_dropout")
algorithms.LabelSmoothing = require("etude.algorithms.label_smoothing")
algorithms.LayerFreezing = require("etude.algorithms.layer_freezing")
---Under mixed precision, group norms take and give 16 bits.
algorithms.LowPrecisionGroupNorm = require("etude.algorithms.low_precision_groupnorm")
---Under mixed precision, layer norms take and give 16 bits.
algorithms.LowPrecisionLayerNorm = require("etude.algorithms.low_precision_layernorm")
algorithms.MixUp = require("etude.algorithms.mixup")
algorithms.NoOpModel = require("etude.algorithms.no_op_model")
algorithms.ProgressiveResizing = require("etude.algorithms.progressive_resizing")
algorithms.RandAugment = require("etude.algorithms.randaugment")
algorithms.SAM = require("etude.algorithms.sam")
algorithms.SelectiveBackprop = require("etude.algorithms.selective_backprop")
algorithms.SeqLengthWarmup = require("etude.algorithms.seq_length_warmup")
algorithms.SqueezeExcite = require("etude.algorithms.squeeze_excite")
algorithms.StochasticDepth = require("etude.algorithms.stochastic_depth")
algorithms.SWA = require("etude.algorithms.swa")
algorithms.WeightStandardization = require("etude.algorithms.weight_standardization")

---@class etude.callbacks
local callbacks = {}
callbacks.ActivationMonitor = require("etude.callbacks.activation_monitor")
callbacks.CheckpointSaver = require("etude.callbacks.checkpoint_saver")
callbacks.EarlyStopper = require("etude.callbacks.early_stopper")
callbacks.ExportForInference = require("etude.callbacks.export_for_inference")
callbacks.Generate = require("etude.callbacks.generate")
callbacks.ImageVisualizer = require("etude.callbacks.image_visualizer")
callbacks.LoadCheckpoint = require("etude.callbacks.load_checkpoint")
callbacks.LRMonitor = require("etude.callbacks.lr_monitor")
callbacks.MemoryMonitor = require("etude.callbacks.memory_monitor")
callbacks.NaNMonitor = require("etude.callbacks.nan_monitor")
callbacks.OptimizerMonitor = require("etude.callbacks.optimizer_monitor")
callbacks.RuntimeEstimator = require("etude.callbacks.runtime_estimator")
callbacks.SpeedMonitor = require("etude.callbacks.speed_monitor")
callbacks.SystemMetricsMonitor = require("etude.callbacks.system_metrics_monitor")
callbacks.ThresholdStopper = require("etude.callbacks.threshold_stopper")

---@class etude.loggers
local loggers = {}
loggers.Console = require("etude.loggers.console")
loggers.CSV = require("etude.loggers.csv")
loggers.File = require("etude.loggers.file")
loggers.InMemory = require("etude.loggers.in_memory")
loggers.JSONLines = require("etude.loggers.json_lines")
loggers.MLflow = require("etude.loggers.mlflow")
loggers.ProgressBar = require("etude.loggers.progress_bar")
loggers.Slack = require("etude.loggers.slack")
loggers.Tensorboard = require("etude.loggers.tensorboard")
loggers.WandB = require("etude.loggers.wandb")

---@class etude.metrics
local metrics = {}
metrics.Accuracy = require("etude.metrics.accuracy")
metrics.BinaryF1Score = require("etude.metrics.binary_f1_score")
metrics.ConfusionMatrix = require("etude.metrics.confusion_matrix")
metrics.CrossEntropy = require("etude.metrics.cross_entropy")
metrics.Dice = require("etude.metrics.dice")
metrics.LanguageCrossEntropy = require("etude.metrics.language_cross_entropy")
metrics.LanguagePerplexity = require("etude.metrics.language_perplexity")
metrics.LossMetric = require("etude.metrics.loss_metric")
metrics.MaskedAccuracy = require("etude.metrics.masked_accuracy")
metrics.MatthewsCorrCoef = require("etude.metrics.matthews_corr_coef")
metrics.MeanAbsoluteError = require("etude.metrics.mean_absolute_error")
metrics.MeanSquaredError = require("etude.metrics.mean_squared_error")
metrics.MIoU = require("etude.metrics.miou")
metrics.PearsonCorrCoef = require("etude.metrics.pearson_corr_coef")
metrics.Recall = require("etude.metrics.recall")

---@class etude.models
local models = {}
models.bert = require("etude.models.bert")
models.deeplab = require("etude.models.deeplab")
models.diffusion = require("etude.models.diffusion")
models.efficientnet = require("etude.models.efficientnet")
models.from_pretrained = require("etude.models.from_pretrained")
models.gpt2 = require("etude.models.gpt2")
models.mlp = require("etude.models.mlp")
models.mnist = require("etude.models.mnist")
models.resnet = require("etude.models.resnet")
models.unet = require("etude.models.unet")
models.vit = require("etude.models.vit")
