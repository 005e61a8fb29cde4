# Makes the checkout a Zephyr module, which is how west finds a way of flashing that is not Zephyr's own.
name: evoboard
runners:
  - file: zephyr/unlocking_flash.py
