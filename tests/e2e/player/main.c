#include <dlfcn.h>
#include <unistd.h>

#include "player.h"

struct calls cu;
static _Thread_local bool has_failed;

bool succeeded(CUresult result, const char *call)
{
    if (errno != EDOM)
        fprintf(stderr, "errno: changed by %s\n", call);
    if (result) {
        has_failed = true;
        fprintf(stderr, "error %d in %s\n", result, call);
    }
    return !result;
}

void play(const char *step)
{
    char split[256];
    char symbol[sizeof split + sizeof "step_"];
    char *rest;
    snprintf(split, sizeof split, "%s", step);
    snprintf(symbol, sizeof symbol, "step_%s", strtok_r(split, " ", &rest));
    struct words words = {.text = strchr(step, ' ') ? strchr(step, ' ') + 1 : ""};
    for (size_t i = 0; i < MOST_WORDS; i++) {
        const char *word = strtok_r(NULL, " ", &rest);
        words.at[i] = word ? word : "";
    }
    void (*perform)(struct words) = (void (*)(struct words))dlsym(RTLD_DEFAULT, symbol);
    if (!perform) {
        fprintf(stderr, "player: no such step: %s\n", step);
        abort();
    }
    perform(words);
}

/* repeat COUNT STEP[;STEP...] */
STEP(repeat)
{
    for (uint64_t left = number(words.at[0], 0); left; left--) {
        char *steps = strdup(strchr(words.text, ' ') + 1);
        for (char *rest = steps; rest;)
            play(strsep(&rest, ";"));
        free(steps);
    }
}

/* until_error STEP: for 10 s at most. */
STEP(until_error)
{
    has_failed = false;
    for (int left = 10000; left && !has_failed; left--) {
        play(words.text);
        usleep(1000);
    }
}

int main(int argc, char **argv)
{
    open_door(argv[1]);
    for (int i = 2; i < argc; i++)
        play(argv[i]);
    return EXIT_SUCCESS;
}
