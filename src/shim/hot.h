/* Attributes for the code and data that every launch touches, so that the linker puts them
 * together. Between two launches a framework runs enough code to push ours out of the caches, and
 * then each page that we touch costs more than the work done on that page. */
#ifndef CUSCRIBE_HOT_H
#define CUSCRIBE_HOT_H

#define HOT_CODE __attribute__((hot, flatten))
#define NOT_HOT __attribute__((noinline)) /* Keeps a rare path out of HOT_CODE callers. */
#define HOT_DATA __attribute__((section("hot_data")))

#endif
