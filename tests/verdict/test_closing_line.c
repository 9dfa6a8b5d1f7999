#include <unistd.h>

#include "unit.h"
#include "verdict/closing_line.h"

#define LOG .path = "/usr/logs/a.log.gz"

static const struct {
    struct process_counts report;
    const char *expected;
} cases[] = {
    {{LOG, .lines = 1000}, "cuscribe: 1,000 lines, none lost. Next: cuscribe show logs/a.log.gz\n"},
    {{LOG, .lines = 9, .lost = 2, .capped = 2},
     "9 lines, 2 older dropped for --max-size. Next: cuscribe show"},
    {{LOG, .lines = 9, .lost = 3, .capped = 2},
     "9 lines, 2 older dropped for --max-size, 1 LOST. Next: cuscribe check"},
    {{LOG, .lines = 9, .lost = 2}, "9 lines, 2 LOST. Next: cuscribe check"},
    {{LOG, .lines = 9, .cut = 1}, "1 call cut short. Next: cuscribe check"},
    {{LOG, .lines = 9, .filtered = 3}, "none lost, 3 calls filtered out"},
    {{LOG, .lines = 9, .fifo_lines = 1}, "9 lines, no loss seen (the driver's FIFO was used"},
    {{LOG, .lines = 9, .unechoed_bytes = 5}, "5 bytes not echoed"},
    {{LOG, .lines = 9, .unfinished = 1}, "1 launch unfinished. Next: cuscribe last"},
    {{LOG, .lines = 1, .asserts = 2, .error = "CUDA_ERROR_ASSERT"},
     "cuscribe: 2 failed asserts, CUDA_ERROR_ASSERT; 1 line, none lost. Next: cuscribe last"},
    {{LOG, .launches = 9, .error = "CUDA_ERROR_ILLEGAL_ADDRESS"},
     "cuscribe: GPU fault, CUDA_ERROR_ILLEGAL_ADDRESS; 0 lines, none lost. Next: cuscribe last"},
    {{LOG, .core_dumps = 1}, "cuscribe: GPU fault, 1 core dump; 0 lines"},
    {{LOG, .hangs = 1}, "cuscribe: GPU hang; 0 lines, none lost. Next: cuscribe last"},
    {{LOG, .hangs = 1, .core_dumps = 1}, "cuscribe: GPU hang, 1 core dump; 0 lines"},
    {{.lost = 4}, "0 lines, 4 LOST. No log could be written"},
    {{LOG}, "no GPU output seen: no kernel was launched"},
    {{LOG, .failed_loads = 1}, "refused to load the GPU code. Next: cuscribe check"},
    {{LOG, .failed_launches = 1}, "a kernel launch failed"},
    {{LOG, .launches = 1, .failed_loads = 99}, "no kernel that can print was launched"},
    {{LOG, .launches = 1, .printing_launches = 1}, "but printed nothing"},
    {{LOG, .launches = 1, .printing_launches = 1, .filtered = 1}, "filtered out all of it"},
    {{.lines = 1, .path = "/usr2/it's.gz"}, "show '/usr2/it'\\''s.gz'\n"},
    {{.lines = 1, .path = "/a\033[2J'"}, "show $'/a\\033[2J\\047'\n"},
    {{.lines = 1, .path = "/usr/-a.gz"}, "show /usr/-a.gz\n"},
};

START_TEST(the_line_says_what_happened)
{
    ck_assert_int_eq(chdir("/usr"), 0);
    struct run_totals totals = {0};
    run_totals_add(&totals, &cases[_i].report);
    struct buffer line = {0};
    closing_line_format(&totals, false, &line);
    const char *text = buffer_string(&line);
    ck_assert_msg(strstr(text, cases[_i].expected), "got %s", text);
    buffer_free(&line);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_line_says_what_happened, 0, COUNT(cases));
}
