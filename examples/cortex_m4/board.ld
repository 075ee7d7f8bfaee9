/* qemu's mps2-an386, a Cortex-M4, held to 64 kB of RAM. The link fails if a program needs more. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 1M
    CASES (r)  : ORIGIN = 0x00100000, LENGTH = 3M
    RAM (rw)   : ORIGIN = 0x20000000, LENGTH = 64K
}

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    /* The stack is lowest, so that it cannot grow into the data. */
    .stack (NOLOAD) : { stack_bottom = .; . += 1K; stack_top = .; } > RAM
    .data : ALIGN(4) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    .bss (NOLOAD) : { *(.bss*) . = ALIGN(4); bss_end = .; } > RAM
    data_image = LOADADDR(.data);
    cases = ORIGIN(CASES);
}
