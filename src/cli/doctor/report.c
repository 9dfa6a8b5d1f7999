#include "report.h"

#include "cli/render/json.h"
#include "cli/render/output.h"
#include "log/escape.h"
#include "protocol/version.h"

/* Paths and the driver's messages may hold any bytes. */
static void print_text(const char *before, const char *text)
{
    struct buffer storage = {0};
    log_escape(&storage, span_of(text));
    printf("%s%s", before, buffer_string(&storage));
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

void doctor_print_text(const struct findings *findings)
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

static void json_gpu(const struct findings *findings, int index)
{
    const struct survey_gpu *gpu = &findings->survey.gpus[index];
    const struct self_test *test = &findings->tests[index];
    json_open(NULL, '{');
    json_number("device", (uint64_t)index);
    json_string("name", gpu->name);
    json_number("sm", (uint64_t)gpu->major * 10 + (uint64_t)gpu->minor);
    json_number("multiprocessors", (uint64_t)gpu->multiprocessors);
    json_number("memory", gpu->memory);
    json_bool("watchdog", gpu->has_watchdog);
    json_known("fifo", gpu->fifo, gpu->fifo);
    json_string("error", gpu->error);
    if (findings->tested[index]) {
        json_open("self_test", '{');
        json_bool("passed", !test->failure[0]);
        json_number("expected_lines", PROBE_LINES);
        json_number("right_lines", test->right_lines);
        json_string("failure", test->failure);
        json_close('}');
    } else {
        json_null("self_test");
    }
    json_close('}');
}

void doctor_print_json(const struct findings *findings)
{
    json_open(NULL, '{');
    json_bool("ok", !findings->problem);
    json_string("problem", findings->problem);
    json_string("detail", findings->detail);
    json_string("advice", findings->advice);
    json_string("version", CUSCRIBE_VERSION);
    json_string("library", findings->library);
    json_string("driver", findings->survey.driver_path);
    json_string("driver_version", driver_version(&findings->survey).text);
    json_open("gpus", '[');
    for (int i = 0; i < findings->survey.gpu_count; i++)
        json_gpu(findings, i);
    json_close(']');
    json_close('}');
}
