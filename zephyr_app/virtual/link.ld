/* The simulator clears RAM at reset, so there is no start-up code. */
ENTRY(reset)
SECTIONS {
  .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
  .data : { *(.data*) }
  .bss 0x20000000 (NOLOAD) : { stack_floor = .; . += 4096; stack_top = .; *(.bss*) }
  /DISCARD/ : { *(.ARM.exidx*) }
}
ASSERT(SIZEOF(.data) == 0, "nothing would initialise .data")
