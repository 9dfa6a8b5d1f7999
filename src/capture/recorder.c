#include "recorder.h"

#include <stdio.h>

int recorder_main(const char *channel_id)
{
    fprintf(stderr, "cuscribe: cannot attach to channel %s\n", channel_id);
    return 2;
}
