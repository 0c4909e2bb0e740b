# The Gaudi algorithm, for fastjet_peer.py, which passes the folders of the fastjet package.
cmake_minimum_required(VERSION 3.20)
project(fastjet_step LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20 CACHE STRING "")

find_package(Gaudi REQUIRED)
find_package(EDM4HEP REQUIRED)
find_package(k4FWCore REQUIRED)

link_directories(${FASTJET_LIBRARIES})
gaudi_add_module(fastjetStep SOURCES FastJetStep.cpp
  LINK k4FWCore::k4FWCore EDM4HEP::edm4hep fastjet fastjetplugins fastjettools fastjetcontribfragile)
target_include_directories(fastjetStep PRIVATE ${FASTJET_HEADERS})
