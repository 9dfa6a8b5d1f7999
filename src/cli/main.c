#include <stdio.h>
#include <string.h>

#include "recorder.h"
#include "verbs.h"

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], RECORDER_VERB) == 0)
        return recorder_main(argv[2]);
    fputs("usage: cuscribe VERB [options]\n", stderr);
    return EXIT_USAGE;
}
