metalloid_component(cuda HEADERS llvm USES backend cache passes
  HOT family.cpp launch.cpp pipeline.cpp staging.cpp stream.cpp)
target_link_libraries(metalloid_cuda PRIVATE ${CMAKE_DL_LIBS})
