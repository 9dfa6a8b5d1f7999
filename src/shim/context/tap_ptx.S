/* The device code, as a C string. */
    .section .rodata
    .globl tap_ptx
    .hidden tap_ptx
tap_ptx:
    .incbin "src/device/tap.ptx"
    .byte 0

    .section .note.GNU-stack, "", %progbits
