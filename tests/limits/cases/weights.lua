local etude = require("etude")
local inputs = require("limits.support.inputs")

local function load_weights()
  assert(etude.load("weights"))
end

local function read_config()
  require("etude.pretrained.config").read("config.json")
end

local function answer(options, outputs)
  local model = { classes = options.masks and inputs.list(outputs:size(2), tostring) }
  require("etude.cli.answers")(model, options)(outputs, { "sample" })
end

local function save_linear(options)
  options.example = etude.ones({ 1, 1 })
  etude.save_model("model", etude.nn.Linear(1, 1), options)
end

return {
  heading = "Weights and model folders",
  {
    what = "Header of a safetensors file or a checkpoint",
    limit = 100000000,
    says = "the header has 100000001 bytes, and the limit is 100000000",
    at_limit = false,
    files = function(bytes, folder)
      inputs.sparse(folder, "weights", string.pack("<I8", bytes), 8 + bytes)
    end,
    try = load_weights,
  },
  {
    what = "JSON values in that header",
    limit = 1 << 20,
    says = "has 1048577 values, and the limit is 1048576",
    at_limit = "long",
    files = function(values, folder)
      local header = '{"x":{"dtype":"U8","shape":[0],"data_offsets":[0,0],"more":FILL}}'
      folder:write("weights", inputs.safetensors(inputs.filled(header, values)))
    end,
    try = load_weights,
  },
  {
    what = "`etude.json` or `program.json`",
    limit = 256 << 20,
    says = "etude.json is larger than the limit of 256 MiB",
    at_limit = false,
    files = function(bytes, folder)
      inputs.sparse(folder, "model/etude.json", "{", bytes)
    end,
    try = function()
      etude.load_model("model")
    end,
  },
  {
    what = "`config.json`, or another file of published settings",
    limit = 64 << 20,
    says = "config.json is larger than the limit of 64 MiB",
    at_limit = false,
    files = function(bytes, folder)
      inputs.sparse(folder, "model/config.json", "{", bytes)
    end,
    try = function()
      etude.models.from_pretrained("./model")
    end,
  },
  {
    what = "JSON values in any of those files",
    limit = 1 << 23,
    says = "has 8388609 values, and the limit is 8388608",
    long = true,
    mib = 1024,
    files = function(values, folder)
      folder:write("config.json", inputs.filled('{"more":FILL}', values))
    end,
    try = read_config,
  },
  {
    what = "Depth of any JSON that is read",
    limit = 2048,
    says = "config.json is nested more than 2048 deep",
    files = function(depth, folder)
      folder:write("config.json", ("["):rep(depth) .. ("]"):rep(depth))
    end,
    try = read_config,
  },
  {
    what = "Numbers for a sample in an output of `etude predict`, unless they are classes",
    limit = 4096,
    says = "over 4096 numbers for each sample",
    try = function(numbers)
      answer({}, etude.zeros({ 1, numbers }))
    end,
  },
  {
    what = "Classes in a mask that it writes",
    limit = 256,
    says = "a mask holds 256 classes",
    needs = "zlib",
    try = function(classes)
      answer({ masks = "masks" }, etude.zeros({ 1, classes, 2, 2 }))
    end,
  },
  {
    what = "published settings cannot ask for far more layers than the file has",
    says = "do not fit the model, which needs far more",
    files = function(_, folder)
      folder:write("model/config.json", '{"model_type":"gpt2","n_layer":10000}')
      folder:write("model/model.safetensors", inputs.safetensors("{}"))
    end,
    try = function()
      etude.models.from_pretrained("./model")
    end,
  },
  {
    what = "preprocessing that contains itself is not saved",
    says = "contains itself, or is nested more than 2048 deep",
    try = function()
      local preprocessing = { kind = "own" }
      preprocessing.again = preprocessing
      save_linear({ preprocessing = preprocessing })
    end,
  },
  {
    what = "a header cannot claim more data than its file has",
    says = "the file is cut short",
    files = function(_, folder)
      local header = '{"x":{"dtype":"U8","shape":[4000000000],"data_offsets":[0,4000000000]}}'
      folder:write("weights", inputs.safetensors(header))
    end,
    try = load_weights,
  },
}
