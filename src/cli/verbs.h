/* The verbs of the command-line tool, one file each. */
#ifndef CUSCRIBE_VERBS_H
#define CUSCRIBE_VERBS_H

enum { EXIT_FINDING = 1, EXIT_USAGE = 2 };

/* Each takes its own name as argv[0], and returns the exit status. */

#endif
