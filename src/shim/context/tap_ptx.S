/* The device code, as C strings. */
    .section .rodata
    .globl tap_ptx
    .hidden tap_ptx
tap_ptx:
    .incbin "src/device/tap.ptx"
    .byte 0

    .globl buffers_ptx
    .hidden buffers_ptx
buffers_ptx:
    .incbin "src/device/buffers.ptx"
    .byte 0

    .section .note.GNU-stack, "", %progbits
