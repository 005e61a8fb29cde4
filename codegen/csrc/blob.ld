/* Position-independent code with its entry point first. All data arrives through arguments. */
ENTRY(entry)
SECTIONS {
  .text 0 : { KEEP(*(.entry)) *(.text*) *(.rodata*) }
  .data : { *(.data*) *(.bss*) *(.got*) }
  /DISCARD/ : { *(.ARM.exidx*) }
}
ASSERT(SIZEOF(.data) == 0, "a blob cannot have variables")
