---MNIST (LeCun et al., 1998) and Fashion-MNIST (Xiao et al., 2017). The sizes and checksums are
---those that TensorFlow Datasets records for these addresses.
local errors = require("etude.errors")
local option = require("etude.option")
local published = require("etude.data.published")
local source = require("etude.data.source")

---@class etude.MnistOptions
---@field folder? string
---@field mirror? string
---@field cache? string
---@field transform? any

---@param doc string
---@return etude.Option
local function place(doc)
  return option.custom("a string that is not empty", function(value)
    return type(value) == "string" and value ~= "" and value or nil
  end, { doc = doc })
end

local SPLIT = option.choice({ required = true, choices = { "train", "test" } })
local SCHEMA = {
  folder = place("Read the files from here, and download nothing."),
  mirror = place("The URL of a folder to download from, in place of the publisher's."),
  cache = place("Keep downloads below this folder."),
  transform = option.any({ doc = "As for ImageFolder." }),
}

---@class etude.IdxPublication: etude.Publication
---@field splits table<string, { images: etude.PublishedFile, labels: etude.PublishedFile }>

---@type etude.IdxPublication
local MNIST = {
  name = "mnist",
  url = "https://storage.googleapis.com/cvdf-datasets/mnist",
  torchvision = "MNIST",
  splits = {
    train = {
      images = {
        name = "train-images-idx3-ubyte",
        bytes = 9912422,
        sha256 = "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
      },
      labels = {
        name = "train-labels-idx1-ubyte",
        bytes = 28881,
        sha256 = "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
      },
    },
    test = {
      images = {
        name = "t10k-images-idx3-ubyte",
        bytes = 1648877,
        sha256 = "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
      },
      labels = {
        name = "t10k-labels-idx1-ubyte",
        bytes = 4542,
        sha256 = "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
      },
    },
  },
}

---@type etude.IdxPublication
local FASHION_MNIST = {
  name = "fashion-mnist",
  url = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
  torchvision = "FashionMNIST",
  package_folder = "/usr/share/datasets/fashion-mnist",
  splits = {
    train = {
      images = {
        name = "train-images-idx3-ubyte",
        bytes = 26421880,
        sha256 = "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
      },
      labels = {
        name = "train-labels-idx1-ubyte",
        bytes = 29515,
        sha256 = "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
      },
    },
    test = {
      images = {
        name = "t10k-images-idx3-ubyte",
        bytes = 4422102,
        sha256 = "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
      },
      labels = {
        name = "t10k-labels-idx1-ubyte",
        bytes = 5148,
        sha256 = "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
      },
    },
  },
}

---@param owner string For messages.
---@param publication etude.IdxPublication
---@return fun(split: "train"|"test", options?: string|etude.MnistOptions): etude.Dataset
local function opener(owner, publication)
  return function(split, given)
    local files = publication.splits[option.check(owner, "split", SPLIT, split)]
    if type(given) == "string" then
      given = { folder = given }
    end
    local options = option.resolve(owner, SCHEMA, given)
    if options.folder and (options.mirror or options.cache) then
      errors.fail("%s: with a folder nothing is downloaded, so leave out mirror and cache", owner)
    end
    local labels = published.locate(publication, files.labels, options)
    local images = published.locate(publication, files.images, options)
    return source.idx(images, labels, { transform = options.transform })
  end
end

return {
  mnist = opener("data.mnist", MNIST),
  fashion_mnist = opener("data.fashion_mnist", FASHION_MNIST),
}
