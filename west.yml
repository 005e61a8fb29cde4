manifest:
  version: "1.2"
  group-filter: [+optional] # tflite-micro
  projects:
    - name: zephyr
      url: https://github.com/zephyrproject-rtos/zephyr
      revision: v4.3.0
      clone-depth: 1
      import:
        name-allowlist: [cmsis_6, cmsis-dsp, cmsis-nn, hal_nordic, hal_stm32, tflite-micro, zcbor]
