/* Embeds the files in web/ as C strings. The scripts are joined into one, in this order. */
    .section .rodata
    .globl report_html, report_css, report_js
    .hidden report_html, report_css, report_js
report_html:
    .incbin "src/cli/report/web/page.html"
    .byte 0
report_css:
    .incbin "src/cli/report/web/page.css"
    .byte 0
report_js:
    .incbin "src/cli/report/web/common.js"
    .incbin "src/cli/report/web/data.js"
    .incbin "src/cli/report/web/heat.js"
    .incbin "src/cli/report/web/view.js"
    .incbin "src/cli/report/web/address.js"
    .incbin "src/cli/report/web/verdict.js"
    .incbin "src/cli/report/web/timeline.js"
    .incbin "src/cli/report/web/grid.js"
    .incbin "src/cli/report/web/arrays.js"
    .incbin "src/cli/report/web/lines.js"
    .incbin "src/cli/report/web/main.js"
    .byte 0

    .section .note.GNU-stack, "", %progbits
