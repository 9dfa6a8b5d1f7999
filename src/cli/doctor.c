/* `cuscribe doctor`: says whether capture works on this machine, and if not, what to do. */
#include <stdio.h>
#include <stdlib.h>

#include "doctor_exam.h"
#include "json.h"
#include "locate.h"
#include "output.h"
#include "verbs.h"
#include "version.h"

enum { DEFAULT_SECONDS = 60, MOST_SECONDS = 86400 };
enum { CUDA_ERROR_STUB_LIBRARY = 34, CUDA_ERROR_NO_DEVICE = 100 };
enum { FLAG_JSON = FLAG_LONG_ONLY, FLAG_NO_SELF_TEST, FLAG_TIMEOUT };

struct findings {
    char library[PATH_MAX]; /* Empty if it is missing. */
    struct survey survey;
    char survey_failure[SURVEY_TEXT];
    bool tested[SURVEY_MOST_GPUS];
    struct self_test tests[SURVEY_MOST_GPUS];

    /* The first thing that is wrong, or NULL. */
    const char *problem;
    const char *detail;
    const char *advice;
};

static void diagnose(struct findings *findings, const char *problem, const char *detail,
                     const char *advice)
{
    if (!findings->problem) {
        findings->problem = problem;
        findings->detail = detail;
        findings->advice = advice;
    }
}

static void diagnose_driver(struct findings *findings)
{
    const struct survey *survey = &findings->survey;
    if (findings->survey_failure[0])
        diagnose(findings, "the driver hangs or crashes", findings->survey_failure,
                 "See whether nvidia-smi answers, and what dmesg says. If the machine is only "
                 "slow, give a longer --timeout.");
    else if (!survey->driver_path[0])
        diagnose(findings, "no CUDA driver", survey->error,
                 "Install NVIDIA's driver, go to a GPU node, or start the container with GPU "
                 "access. Reading logs needs no driver.");
    else if (survey->init_result == CUDA_ERROR_STUB_LIBRARY)
        diagnose(findings, "this libcuda is the toolkit's stub", survey->error,
                 "Take the toolkit's stubs folder out of LD_LIBRARY_PATH.");
    else if (survey->error[0] && survey->init_result != CUDA_ERROR_NO_DEVICE)
        diagnose(
            findings, "the driver does not start", survey->error,
            "See whether nvidia-smi works. After a driver update, the machine needs a reboot.");
    else if (!survey->gpu_count)
        diagnose(findings, "no GPU", survey->error,
                 getenv("CUDA_VISIBLE_DEVICES")
                     ? "CUDA_VISIBLE_DEVICES is set, and may be hiding them."
                     : "Go to a GPU node, or ask the scheduler or the container for a GPU.");
}

static void examine_gpu(struct findings *findings, int index, bool self_test, int seconds)
{
    const struct survey_gpu *gpu = &findings->survey.gpus[index];
    struct self_test *test = &findings->tests[index];
    if (gpu->error[0]) {
        diagnose(findings, "a GPU gives no context", gpu->error,
                 "See in nvidia-smi whether it is full, or held by another process.");
    } else if (self_test) {
        findings->tested[index] = true;
        exam_self_test(index, seconds, test);
        if (test->failure[0])
            diagnose(findings, "the self-test failed", test->failure,
                     "Try 'cuscribe run --engine=fifo', and report this with the output of "
                     "'cuscribe doctor --json'.");
    }
}

static void examine(struct findings *findings, bool self_test, int seconds)
{
    if (!locate_library(findings->library)) {
        findings->library[0] = '\0';
        diagnose(findings, LIBRARY_NAME " is missing", "",
                 "Copy the whole of build/ or of the installed tree, not the program alone.");
    }
    exam_survey(seconds, &findings->survey, findings->survey_failure);
    diagnose_driver(findings);
    self_test = self_test && !findings->problem;
    for (int i = 0; i < findings->survey.gpu_count; i++)
        examine_gpu(findings, i, self_test, seconds);
}

/* Paths and the driver's messages may hold any bytes. */
static struct span escaped(const char *text, struct buffer *storage)
{
    log_escape(storage, span_of(text));
    return need_span(storage);
}

static void print_text(const char *before, const char *text)
{
    struct buffer storage = {0};
    fputs(before, stdout);
    print_span(escaped(text, &storage));
    buffer_free(&storage);
}

static struct words driver_version(const struct survey *survey)
{
    return survey->driver_version ? words_cuda_version(survey->driver_version) : (struct words){""};
}

static void print_gpu(const struct findings *findings, int index)
{
    const struct survey_gpu *gpu = &findings->survey.gpus[index];
    const struct self_test *test = &findings->tests[index];
    printf("GPU %-7d", index);
    print_text("", gpu->name);
    printf(", sm_%d%d, %d multiprocessors, %s%s\n", gpu->major, gpu->minor, gpu->multiprocessors,
           words_bytes(gpu->memory).text,
           gpu->has_watchdog ? ", with a time limit on kernels" : "");
    if (gpu->error[0])
        printf("  context  %s\n", gpu->error);
    if (gpu->fifo)
        printf("  FIFO     %s bytes by default\n", words_number(gpu->fifo).text);
    if (findings->tested[index]) {
        print_text("  capture  ", test->failure[0] ? test->failure : "passed");
        printf("; %s of %s lines came with the right tag\n", words_number(test->right_lines).text,
               words_number(PROBE_LINES).text);
    }
}

static void print_findings(const struct findings *findings)
{
    const struct survey *survey = &findings->survey;
    fputs("cuscribe   " CUSCRIBE_VERSION, stdout);
    print_text("\nlibrary    ", findings->library[0] ? findings->library : "not found");
    print_text("\ndriver     ", survey->driver_path[0] ? survey->driver_path : "not found");
    printf("%s%s\n", survey->driver_version ? ", for CUDA " : "", driver_version(survey).text);
    for (int i = 0; i < survey->gpu_count; i++)
        print_gpu(findings, i);
    putchar('\n');
    if (findings->problem) {
        print_styled(STYLE_BAD, "Problem: %s", findings->problem);
        print_text(findings->detail[0] ? ": " : "", findings->detail);
        printf("\n%s\n", findings->advice);
    } else {
        print_styled(STYLE_GOOD, findings->tested[0] ? "Capture works." : "A GPU is there.");
        putchar('\n');
    }
}

static void json_or_null(const char *key, const char *text)
{
    struct buffer storage = {0};
    if (text && *text)
        json_text(key, escaped(text, &storage));
    else
        json_literal(key, "null");
    buffer_free(&storage);
}

static void json_gpu(const struct findings *findings, int index)
{
    const struct survey_gpu *gpu = &findings->survey.gpus[index];
    const struct self_test *test = &findings->tests[index];
    json_open(NULL, '{');
    json_number("device", (uint64_t)index);
    json_or_null("name", gpu->name);
    json_number("sm", (uint64_t)gpu->major * 10 + (uint64_t)gpu->minor);
    json_number("multiprocessors", (uint64_t)gpu->multiprocessors);
    json_number("memory", gpu->memory);
    json_bool("watchdog", gpu->has_watchdog);
    json_known("fifo", gpu->fifo, gpu->fifo);
    json_or_null("error", gpu->error);
    if (findings->tested[index]) {
        json_open("self_test", '{');
        json_bool("passed", !test->failure[0]);
        json_number("expected_lines", PROBE_LINES);
        json_number("right_lines", test->right_lines);
        json_or_null("failure", test->failure);
        json_close('}');
    } else {
        json_literal("self_test", "null");
    }
    json_close('}');
}

static void json_findings(const struct findings *findings)
{
    json_open(NULL, '{');
    json_bool("ok", !findings->problem);
    json_or_null("problem", findings->problem);
    json_or_null("detail", findings->detail);
    json_or_null("advice", findings->advice);
    json_or_null("version", CUSCRIBE_VERSION);
    json_or_null("library", findings->library);
    json_or_null("driver", findings->survey.driver_path);
    json_or_null("driver_version", driver_version(&findings->survey).text);
    json_open("gpus", '[');
    for (int i = 0; i < findings->survey.gpu_count; i++)
        json_gpu(findings, i);
    json_close(']');
    json_close('}');
}

static int doctor_main(int argc, char **argv)
{
    bool json = false;
    bool self_test = true;
    int seconds = DEFAULT_SECONDS;
    for (const struct flag *flag; (flag = verb_next_flag(&doctor_verb, argc, argv));) {
        if (flag->id == FLAG_JSON)
            json = true;
        else if (flag->id == FLAG_NO_SELF_TEST)
            self_test = false;
        else
            seconds = verb_positive_value(&doctor_verb, flag, MOST_SECONDS);
    }
    static struct findings findings;
    examine(&findings, self_test, seconds);
    output_set_color(NULL);
    if (json)
        json_findings(&findings);
    else
        print_findings(&findings);
    output_flush();
    return findings.problem ? EXIT_FINDING : EXIT_SUCCESS;
}

static const struct flag flags[] = {
    {.id = FLAG_JSON, .name = "json", .help = "Print one JSON object."},
    {.id = FLAG_NO_SELF_TEST, .name = "no-self-test", .help = "Launch no kernel."},
    {.id = FLAG_TIMEOUT,
     .name = "timeout",
     .value = "SECONDS",
     .help = "How long to wait for the driver, and for each self-test.",
     .preset = "60"},
    {0},
};

static const struct example examples[] = {
    {"cuscribe doctor", "Check this machine."},
    {"srun --gpus=1 cuscribe doctor --json", "Check a cluster's GPU node."},
    {0},
};

const struct verb doctor_verb = {
    .name = "doctor",
    .summary = "check the driver and the GPUs, and try a capture",
    .description = "Shows the driver, and each GPU with its default printf FIFO. On each GPU it "
                   "then records a kernel that prints more than that FIFO holds, and checks every "
                   "line and tag in the log.\n"
                   "It exits 0 if all is well. Otherwise it says what to do, and exits 1.",
    .flags = {flags},
    .examples = examples,
    .main = doctor_main,
};
