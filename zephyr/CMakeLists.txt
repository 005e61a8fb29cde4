# Zephyr reads this only where the checkout is a module, so any other workspace keeps Zephyr's own way of flashing.
if(BOARD_FLASH_RUNNER STREQUAL "nrfutil")
  get_property(nrfutil_arguments GLOBAL PROPERTY BOARD_RUNNER_ARGS_nrfutil)
  board_finalize_runner_args(nrfutil-unlocking ${nrfutil_arguments})
  set(BOARD_FLASH_RUNNER nrfutil-unlocking PARENT_SCOPE)
endif()
