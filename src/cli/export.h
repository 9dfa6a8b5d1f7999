/* The formats of `cuscribe export`. Each reads to the end and writes on stdout. */
#ifndef CUSCRIBE_EXPORT_H
#define CUSCRIBE_EXPORT_H

#include "reading.h"

void export_csv(struct reading *reading);
void export_trace(struct reading *reading);

#endif
