/* The recorder: the process that drains one application's rings and writes its log. */
#ifndef CUSCRIBE_RECORDER_H
#define CUSCRIBE_RECORDER_H

/* The shim starts it as `cuscribe RECORDER_VERB CHANNEL_ID`. It is no verb for users. */
#define RECORDER_VERB "--recorder"

/* Returns the exit status. */
int recorder_main(const char *channel_id);

#endif
