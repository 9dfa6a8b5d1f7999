/* The one source of the version. The wheel, the .deb and the Python package take it from here. */
#ifndef CUSCRIBE_VERSION_H
#define CUSCRIBE_VERSION_H

#define CUSCRIBE_VERSION "0.2.0"
#define CUSCRIBE_DATE "2026-12-31"

#endif
