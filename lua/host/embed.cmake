# cmake -DROOT=DIR -DFILES=a.lua;b.lua -DOUTPUT=FILE -P embed.cmake
# Writes the table of embedded.h. lua/etude/nn/init.lua becomes the module etude.nn,
# lua/cli/run.lua becomes etude.cli.run, and models/mnist.lua becomes etude.models.mnist.
set(arrays "")
set(rows "")
set(index 0)
foreach(path IN LISTS FILES)
  string(REGEX REPLACE "^lua/(etude/)?(.*)" "\\2" name ${path})
  string(REGEX REPLACE "(/init)?\\.lua$" "" name etude/${name})
  string(REPLACE "/" "." name ${name})

  file(READ ${ROOT}/${path} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  set(array source_${index})
  string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}0};\n")
  string(APPEND rows "    {\"${name}\", \"${path}\", ${array}, sizeof ${array} - 1},\n")
  math(EXPR index "${index} + 1")
endforeach()

file(WRITE ${OUTPUT} "#include \"host/embedded.h\"\n\n${arrays}\n"
                     "const etude_embedded_module etude_embedded_modules[] = {\n${rows}    {0},\n};\n")
