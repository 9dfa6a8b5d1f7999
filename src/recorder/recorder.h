/* The recorder: the process that drains one application's rings and writes its log. */
#ifndef CUSCRIBE_RECORDER_H
#define CUSCRIBE_RECORDER_H

/* Exits instead of returning, because helper threads use the state on this function's stack. */
_Noreturn void recorder_main(const char *channel_id);

#endif
