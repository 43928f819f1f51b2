---The pages of the reference, and what each of their sections holds.

---@class etude.reference.Section
---@field title string
---@field text? string
---@field members? string The namespace or the object whose members it lists.
---@field names? string Or else members of `etude`, between spaces.

---@class etude.reference.Page
---@field file string
---@field title string
---@field text string
---@field sections etude.reference.Section[]

---A member of `etude` that no section names is one of the "Operators" if tensors have it as a
---method too, and otherwise goes to the section without names or members.
---@type etude.reference.Page[]
return {
  {
    file = "tensors",
    title = "Tensors",
    text = "The guides are [tensors](../tensors.md) and [attention](../attention.md).",
    sections = {
      {
        title = "Making tensors",
        names = "arange full full_like is_tensor ones ones_like rand rand_like randint randn "
          .. "randn_like randperm tensor zeros zeros_like",
      },
      { title = "A tensor's own members", members = "tensor" },
      { title = "Operators", text = "Each is a method too: `etude.relu(x)` is `x:relu()`." },
      {
        title = "Functions of several tensors",
        names = "cat stack where",
      },
      {
        title = "Layers as functions",
        text = "Images have the shape (batch, channels, height, width).",
        names = "adaptive_avg_pool2d alibi_slopes attention avg_pool2d batch_norm blur2d conv2d "
          .. "conv_transpose2d drop_path dropout dropout2d embedding ghost_batch_norm group_norm "
          .. "interpolate layer_norm linear max_pool2d rms_norm rotary standardize_weight",
      },
      {
        title = "Losses",
        names = "binary_cross_entropy_with_logits cross_entropy dice_loss mse_loss",
      },
      {
        title = "Gradients, scopes and precision",
        names = "autocast autocast_dtype checkpoint enable_grad is_grad_enabled no_grad "
          .. "operator scope",
      },
    },
  },
  {
    file = "nn",
    title = "Layers",
    text = "The guide is [modules](../modules.md).",
    sections = {
      { title = "etude.nn", members = "etude.nn" },
      { title = "Every module", members = "module" },
      { title = "ModuleList and Sequential", members = "list" },
      { title = "A whitening layer", members = "whitening" },
      {
        title = "etude.nn.init",
        text = "All but `apply` write in place, unseen by gradients, and return the tensor.",
        members = "etude.nn.init",
      },
    },
  },
  {
    file = "models",
    title = "Models",
    text = "The guides are [models](../models.md), [published weights](../pretrained.md), "
      .. "[model folders](../model-folders.md) and [export](../export.md).",
    sections = {
      { title = "Models of your own", names = "Classifier Regressor batch_field model" },
      {
        title = "Every model",
        text = "A model is a [module](nn.md#every-module) too.",
        members = "model",
      },
      { title = "etude.models", members = "etude.models" },
      { title = "A ResNet", members = "resnet" },
      { title = "A diffusion model", members = "diffusion" },
      {
        title = "Saving and loading",
        names = "export load load_model save save_image save_model trace",
      },
      { title = "etude.hub", members = "etude.hub" },
    },
  },
  {
    file = "data",
    title = "Data",
    text = "The guides are [data](../data.md), [images](../images.md), [text](../text.md), "
      .. "[tokenizers](../tokenizers.md), [tables](../tables.md), [streaming](../streaming.md), "
      .. "[MDS](../mds.md) and [stores](../stores.md).",
    sections = {
      { title = "etude.data", members = "etude.data" },
      { title = "A loader", text = "`#loader` is the number of batches.", members = "loader" },
      {
        title = "Every data set",
        text = "`#dataset` is the number of samples.",
        members = "dataset",
      },
      { title = "A data set of images", members = "images" },
      { title = "A data set of text", members = "text" },
      { title = "One of labelled text", text = "It has those of text too.", members = "labelled" },
      { title = "A table", members = "rows" },
      { title = "A streaming data set", members = "stream" },
      { title = "A writer of MDS", members = "writer" },
      { title = "A host's queue", text = "See [embedding](../embedding.md).", members = "queue" },
      {
        title = "etude.data.transforms",
        text = "Each parameter may be given by its name among the options instead.",
        members = "etude.data.transforms",
      },
      { title = "etude.Tokenizer", members = "etude.Tokenizer" },
      { title = "A tokenizer", members = "tokenizer" },
      { title = "Stores", names = "Store" },
      { title = "A store", members = "store" },
    },
  },
  {
    file = "trainer",
    title = "The Trainer",
    text = "The guides are [the Trainer](../trainer.md), with its [events](../trainer.md#events), "
      .. "[checkpoints](../checkpoints.md) and [several ranks](../distributed.md).",
    sections = {
      { title = "Classes", names = "Evaluator Time Trainer" },
      { title = "A trainer", members = "trainer" },
      { title = "The state", members = "state" },
      { title = "A timestamp", members = "timestamp" },
      { title = "The logger", members = "logger" },
      { title = "etude.Time", members = "etude.Time" },
      { title = "A time", members = "time" },
      { title = "An interval", members = "interval" },
    },
  },
  {
    file = "optimizers",
    title = "Optimizers and schedulers",
    text = "The guides are [optimizers](../optimizers.md) and [schedulers](../schedulers.md).",
    sections = {
      { title = "etude.optim", members = "etude.optim" },
      { title = "Every optimizer", members = "optimizer" },
      { title = "An optimizer of your own", names = "optimizer" },
      {
        title = "etude.schedulers",
        text = "Each multiplies the initial rate, in [these terms](../schedulers.md#formulas).",
        members = "etude.schedulers",
      },
    },
  },
  {
    file = "metrics",
    title = "Metrics",
    text = "The guide is [metrics](../metrics.md).",
    sections = {
      { title = "etude.metrics", members = "etude.metrics" },
      { title = "Every metric", members = "metric" },
      { title = "A metric of your own", names = "metric" },
    },
  },
  {
    file = "callbacks",
    title = "Callbacks and loggers",
    text = "The guides are [callbacks](../callbacks.md), [loggers](../loggers.md) and "
      .. "[profiling](../profiling.md).",
    sections = {
      { title = "etude.callbacks", members = "etude.callbacks" },
      { title = "A callback of your own", names = "callback" },
      { title = "etude.loggers", members = "etude.loggers" },
      { title = "What InMemory keeps", members = "memory" },
      { title = "Profiling", names = "Profiler" },
      { title = "A profiler", members = "profiler" },
    },
  },
  {
    file = "algorithms",
    title = "Algorithms and surgery",
    text = "The guides are [algorithms](../algorithms.md) and [surgery](../surgery.md).",
    sections = {
      {
        title = "etude.algorithms",
        text = "Each one's own page has its options.",
        members = "etude.algorithms",
      },
      { title = "GradientClipping", members = "clipping" },
      { title = "An algorithm of your own", names = "algorithm is_rehearsing" },
      {
        title = "etude.functional",
        text = "The methods as plain functions, for a loop of your own.",
        members = "etude.functional",
      },
      { title = "etude.surgery", members = "etude.surgery" },
      { title = "etude.lora", members = "etude.lora" },
    },
  },
  {
    file = "engine",
    title = "The engine, options and ranks",
    text = "The guides are [the engine](../tensors.md#the-engine), "
      .. "[the command](../command.md) and [several ranks](../distributed.md).",
    sections = {
      { title = "The rest of etude" },
      { title = "What etude.info gives", members = "info" },
      { title = "What etude.stats gives", members = "stats" },
      { title = "etude.random", members = "etude.random" },
      {
        title = "etude.option",
        text = "A `spec` has `doc`, and `default` or `required`; that of a number also "
          .. "`min`, `max`, `above` and `below`.",
        members = "etude.option",
      },
      {
        title = "etude.dist",
        text = "Every rank must call each collective, in the same order.",
        members = "etude.dist",
      },
    },
  },
}
