# The extension type, with its dictionary.
set(model ${CMAKE_CURRENT_BINARY_DIR}/model)
file(MAKE_DIRECTORY ${model})
PODIO_GENERATE_DATAMODEL(k4jetclus datamodel.yaml headers sources
  UPSTREAM_EDM edm4hep:${EDM4HEP_DATA_DIR}/edm4hep.yaml
  OUTPUT_FOLDER ${model}
  VERSION ${PROJECT_VERSION})
PODIO_ADD_DATAMODEL_CORE_LIB(k4jetclusModel "${headers}" "${sources}" OUTPUT_FOLDER ${model})
target_link_libraries(k4jetclusModel PUBLIC EDM4HEP::edm4hep)
PODIO_ADD_ROOT_IO_DICT(k4jetclusModelDict k4jetclusModel "${headers}" src/selection.xml OUTPUT_FOLDER ${model})

install(TARGETS k4jetclusModel k4jetclusModelDict EXPORT k4jetclusTargets
  LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
  PUBLIC_HEADER DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/k4jetclus)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/k4jetclusModelDictDict.rootmap
              ${CMAKE_CURRENT_BINARY_DIR}/libk4jetclusModelDict_rdict.pcm
  DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES datamodel.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/k4jetclus)

# One component for each Python algorithm.
set(generate ${CMAKE_COMMAND} -E env "PYTHONPATH=${PROJECT_SOURCE_DIR}/python:$ENV{PYTHONPATH}"
             ${Python_EXECUTABLE} -B -P -m k4jetclus.hosts.gaudi_codegen)
file(GLOB_RECURSE python_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/*.py ${PROJECT_SOURCE_DIR}/python/*.yaml)
add_custom_command(OUTPUT components.stamp BYPRODUCTS Components.cpp
  COMMAND ${generate} components Components.cpp
  COMMAND ${CMAKE_COMMAND} -E touch components.stamp
  DEPENDS ${python_sources} datamodel.yaml VERBATIM)

# Where Python has no gdbm, Gaudi's database comes as .dat and .dir files, but its install step wants one by this name.
set(database ${CMAKE_BINARY_DIR}/k4jetclus.confdb2)
install(CODE "file(TOUCH \"${database}\")")
install(FILES ${database}.dat ${database}.dir DESTINATION ${GAUDI_INSTALL_PLUGINDIR} OPTIONAL)

gaudi_add_module(k4jetclusPlugins
  SOURCES bridge/Buffers.cpp bridge/DirectCall.cpp bridge/PythonAlgorithm.cpp bridge/Store.cpp
          ${CMAKE_CURRENT_BINARY_DIR}/Components.cpp ${CMAKE_CURRENT_BINARY_DIR}/components.stamp
  LINK k4jetclusModel k4FWCore::k4FWCore Gaudi::GaudiKernel Python::Python)
target_include_directories(k4jetclusPlugins PRIVATE bridge)
set_target_properties(k4jetclusPlugins k4jetclusModelDict PROPERTIES INSTALL_RPATH $ORIGIN)
add_custom_command(TARGET k4jetclusPlugins POST_BUILD
  COMMAND ${generate} configurables genConfDir/k4jetclus/k4jetclusPluginsConf.py VERBATIM)
