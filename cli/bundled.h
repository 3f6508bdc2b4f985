/* Checking the test cases that a bundled program carries. */
#ifndef CLI_BUNDLED_H
#define CLI_BUNDLED_H

#include "job.h"

/* Runs those of --method, or all, each from the initial state. Refuses the file if one differs.
 * Returns false if there are none. */
bool check_bundled_tests(job *j);

#endif
