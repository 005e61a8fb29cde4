# The runner's Zephyr image. It is here so that `west build` needs no arguments.
cmake_minimum_required(VERSION 3.20.0)

if(NOT DEFINED BOARD AND NOT DEFINED ENV{BOARD})
  set(BOARD nrf52840dk/nrf52840)
elseif(NOT DEFINED BOARD)
  set(BOARD $ENV{BOARD})
endif()
set(EVOBOARD_MODELS "" CACHE STRING ".tflite files that size the arena and choose the operators")
string(REGEX MATCH "^[^/@]+" board_name "${BOARD}")
set(board_folder ${CMAKE_CURRENT_LIST_DIR}/boards/${board_name})
if(NOT EXISTS ${board_folder}/board.toml)
  message(FATAL_ERROR "There is no ${board_folder}/board.toml; docs/hardware.md says how to add a board.")
endif()
set(app_folder ${CMAKE_CURRENT_LIST_DIR}/zephyr_app)
set(CONF_FILE ${app_folder}/prj.conf ${board_folder}/board.conf)
set(DTC_OVERLAY_FILE ${board_folder}/board.overlay)

find_package(Zephyr 4.3 REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(evoboard_runner)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/evoboard)
execute_process(
  COMMAND ${PYTHON_EXECUTABLE} -m host.board.build_config ${board_name} ${generated} ${EVOBOARD_MODELS}
  WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR}
  COMMAND_ERROR_IS_FATAL ANY
)
file(GLOB generator_inputs codegen/tflm.py codegen/templates/runner/* host/board/build_config.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${board_folder}/board.toml ${generator_inputs} ${EVOBOARD_MODELS})

file(GLOB sources CONFIGURE_DEPENDS ${app_folder}/core/*.c ${app_folder}/src/*.c*)
target_sources(app PRIVATE ${sources} codegen/csrc/audio_operator.cc)
target_include_directories(app PRIVATE ${app_folder}/core ${generated})
target_compile_options(app PRIVATE -Wall -Werror)
# The operator resolver's default arguments must be the CMSIS-NN kernels that the library was built with.
target_compile_definitions(app PRIVATE CMSIS_NN NDEBUG)

# Zephyr 4.3's lists of sources miss what BATCH_MATMUL and the int8 LSTM need.
target_sources(modules__tflite-micro PRIVATE
  ${ZEPHYR_TFLITE_MICRO_MODULE_DIR}/tensorflow/lite/micro/kernels/batch_matmul_common.cc
)
target_sources(modules__cmsis-nn PRIVATE
  ${ZEPHYR_CMSIS_NN_MODULE_DIR}/Source/FullyConnectedFunctions/arm_vector_sum_s8_s64.c
  ${ZEPHYR_CMSIS_NN_MODULE_DIR}/Source/LSTMFunctions/arm_lstm_unidirectional_s8.c
)

# As in its own release builds. Its assertions slow the reference kernels several times over.
target_compile_definitions(modules__tflite-micro PRIVATE NDEBUG)
zephyr_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-threadsafe-statics>)
zephyr_link_libraries(-Wl,--wrap=DebugLog)
zephyr_linker_sources(SECTIONS ${generated}/store.ld)
