-- The examples that examples_spec.lua does not run, by page and by how they start. Each has the
-- reason `why`, or the file that does the same in `tested_by`, or both.
local INSTALLED = { tested_by = "tests/packaging/install_spec.lua" }
local PACKAGED = { tested_by = "tests/packaging/debian_spec.lua" }
local MINIMAL = { tested_by = ".ci/run" }
local FROM_SOURCE = {
  why = "builds all of Etude again; with --long",
  tested_by = "tests/packaging/from_source_spec.lua",
}
local AS_ROOT = { why = "changes the system, as root" }
local RELEASE = { why = "builds all of Etude again, as the preset that CI builds does" }

return {
  ["README.md"] = {
    ["scripts/quickstart"] = {
      why = "installs packages and builds; its recipe is run",
      tested_by = "tests/packaging/debian_spec.lua",
    },
    ["scripts/test"] = { tested_by = ".ci/run" },
  },
  ["docs/distributed.md"] = {
    ["sudo apt-get"] = AS_ROOT,
    ["mpirun --host"] = {
      why = "needs two machines",
      tested_by = "tests/lua/dist/streaming_spec.lua",
    },
    ["#!/bin/bash\n#SBATCH"] = { why = "needs Slurm and GPUs; the page says that it has not run" },
  },
  ["docs/embedding.md"] = {
    ["#include <etude/etude.h>"] = { tested_by = "tests/scripts/embedding/examples_spec.lua" },
  },
  ["docs/gpu.md"] = {
    ["scripts/gpu-check"] = { why = "needs a GPU, so it is rehearsed", tested_by = ".ci/run" },
  },
  ["docs/install.md"] = {
    ["sudo apt-get install"] = AS_ROOT,
    ["cmake --preset release"] = RELEASE,
    ["cmake --build build "] = RELEASE,
    ["sudo cmake --install build "] = INSTALLED,
    ["etude run /usr/"] = PACKAGED,
    ["export "] = INSTALLED,
    ["cc host.c"] = INSTALLED,
    ["find_package(etude"] = INSTALLED,
    ["include(FetchContent)"] = FROM_SOURCE,
    ["cpack "] = PACKAGED,
    ["luarocks "] = FROM_SOURCE,
    ['eval "$(luarocks '] = FROM_SOURCE,
    ["lua5.4 scripts/recipes/quickstart.lua"] = FROM_SOURCE,
    ["cmake --preset minimal"] = MINIMAL,
    ["cmake --build --preset minimal"] = MINIMAL,
    ["sudo cmake --install build/minimal"] = AS_ROOT,
  },
  ["docs/recipes/published.md"] = {
    ["etude run scripts/recipes/imagenet.lua data=imagenet"] = {
      why = "a single batch of the full size has 2,048 images for ResNet-50",
    },
  },
  ["docs/studies/images.md"] = {
    ["scripts/studies/images"] = {
      why = "times many minutes of training; its recipe is run",
      tested_by = "tests/scripts/studies/images_spec.lua",
    },
  },
  ["docs/studies/text.md"] = {
    ["scripts/studies/text"] = {
      why = "times many minutes of training on Tiny Shakespeare; its recipe is run",
      tested_by = "tests/scripts/studies/text_spec.lua",
    },
  },
}
