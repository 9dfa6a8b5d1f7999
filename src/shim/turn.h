#ifndef CUSCRIBE_TURN_H
#define CUSCRIBE_TURN_H

#include "ring_setup.h"

/* Threads take turns at whatever takes grid ids that we must tell apart. The wait is short even if
 * the driver blocks the thread ahead; `*raced` tells that it was cut short. */
uint64_t turn_take(struct ring *ring, bool *raced);
void turn_give(struct ring *ring, uint64_t turn);

#endif
