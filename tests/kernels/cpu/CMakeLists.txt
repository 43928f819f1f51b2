add_subdirectory(products)
