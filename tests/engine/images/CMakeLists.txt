etude_c_test(chain etude_engine)
