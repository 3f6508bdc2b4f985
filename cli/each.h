/* Running a model on many inputs, with a line of a list for each run. */
#ifndef CLI_EACH_H
#define CLI_EACH_H

#include "job.h"

/* `run` is called with a job whose options have a line's inputs and folder. A line that is refused
 * is reported and passed over, and the command is refused once all have been tried. */
void run_each(job *j, void (*run)(job *j, const void *context), const void *context);

/* Opens a run's line of JSON, with the key "inputs". */
void begin_json_line(const options *o);

#endif
