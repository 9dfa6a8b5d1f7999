/* `cuscribe doctor`: says whether capture works on this machine, and if not, what to do. */
#include <stdlib.h>

#include "cli/args/args.h"
#include "cli/render/output.h"
#include "environment/locate.h"
#include "report.h"

enum { DEFAULT_SECONDS = 60, MOST_SECONDS = 86400 };
enum { CUDA_ERROR_STUB_LIBRARY = 34, CUDA_ERROR_NO_DEVICE = 100 };
enum { FLAG_JSON = FLAG_LONG_ONLY, FLAG_NO_SELF_TEST, FLAG_TIMEOUT };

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

static int doctor_main(void)
{
    bool json = false;
    bool self_test = true;
    int seconds = DEFAULT_SECONDS;
    for (const struct flag *flag; (flag = args_next_flag());) {
        if (flag->id == FLAG_JSON)
            json = true;
        else if (flag->id == FLAG_NO_SELF_TEST)
            self_test = false;
        else
            seconds = (int)args_count(1, MOST_SECONDS);
    }
    static struct findings findings;
    examine(&findings, self_test, seconds);
    (json ? doctor_print_json : doctor_print_text)(&findings);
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

const struct verb doctor_verb = {
    .name = "doctor",
    .summary = "check the driver and the GPUs, and try a capture",
    .description = "Shows the driver, and each GPU with its default printf FIFO. On each GPU it "
                   "then records a kernel that prints more than that FIFO holds, and checks every "
                   "line and tag in the log.\n"
                   "It exits 0 if all is well. Otherwise it says what to do, and exits 1.",
    .flags = {flags},
    .examples = {{"cuscribe doctor", "Check this machine."},
                 {"srun --gpus=1 cuscribe doctor --json", "Check a cluster's GPU node."}},
    .main = doctor_main,
};
