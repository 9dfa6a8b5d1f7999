/*
 * Marks what every launch touches, so that the linker puts it together. Between two launches a
 * framework runs enough code to push ours out of the caches, and then each page costs more than
 * the work done on it.
 */
#ifndef CUSCRIBE_HOT_H
#define CUSCRIBE_HOT_H

#define HOT_CODE __attribute__((hot))
#define HOT_DATA __attribute__((section(".data.hot")))

#endif
