foreach(name shuffle supply)
  etude_c_test(${name} etude_engine)
endforeach()
