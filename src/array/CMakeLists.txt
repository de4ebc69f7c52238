# libmetalloid_array.so. It stands on the public headers alone, so it builds on a prebuilt core too.
file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernels/*.h")
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/kernel_headers.cpp")
add_custom_command(OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${PROJECT_SOURCE_DIR}/kernels" "-DOUTPUT=${embedded}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/EmbedKernels.cmake"
  DEPENDS ${headers} EmbedKernels.cmake
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS "*.cpp")
if(METALLOID_METAL_CPP)
  list(FILTER sources EXCLUDE REGEX "/runtime/metalloid.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/runtime/metal_cpp.cpp$")
endif()
add_library(metalloid_array SHARED ${sources} "${embedded}")
add_library(Metalloid::array ALIAS metalloid_array)
target_include_directories(metalloid_array PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(metalloid_array PUBLIC metalloid PRIVATE metalloid_formats Threads::Threads)
target_compile_features(metalloid_array PUBLIC cxx_std_20)
metalloid_precompile(metalloid_array)
# More optimisation would double the time to build it, and the time to run is in kernels.
target_compile_options(metalloid_array PRIVATE $<$<CONFIG:Release>:-O1>)
if(NOT APPLE) # whose linker has none of these options
  target_compile_options(metalloid_array PRIVATE -fno-semantic-interposition)
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  target_link_options(metalloid_array PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(metalloid_array PROPERTIES LINK_DEPENDS "${exports}")
  # Its queues' threads may outlive a dlclose().
  target_link_options(metalloid_array PRIVATE "LINKER:-Bsymbolic-functions,-z,nodelete")
endif()
set_target_properties(metalloid_array PROPERTIES
  EXPORT_NAME array
  VISIBILITY_INLINES_HIDDEN ON
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
  INSTALL_RPATH "${METALLOID_ORIGIN}")
if(METALLOID_PREBUILT_CORE AND NOT METALLOID_METAL_CPP)
  install(TARGETS metalloid_array LIBRARY DESTINATION lib)
else()
  install(TARGETS metalloid_array EXPORT MetalloidTargets LIBRARY DESTINATION lib)
endif()
