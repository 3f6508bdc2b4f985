/* Comparing a run's outputs with saved ones. */
#ifndef CLI_EXPECT_H
#define CLI_EXPECT_H

#include "job.h"

/* Prints how far each output is from the files of --expect, and refuses if one does not match. */
void check_expected(const job *j);

#endif
