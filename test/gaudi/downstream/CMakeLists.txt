# Another package, as a user would write it: C++ algorithms that run before and after ours.
cmake_minimum_required(VERSION 3.20)
project(downstream LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20 CACHE STRING "")

find_package(Gaudi REQUIRED)
find_package(k4FWCore REQUIRED)
find_package(k4jetclus REQUIRED)

gaudi_add_module(downstreamPlugins SOURCES Neighbours.cpp LINK k4FWCore::k4FWCore k4jetclus::k4jetclusModel)
