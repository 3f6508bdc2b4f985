/* The subcommands. Each returns only if it has succeeded. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "options.h"

void command_run(const options *o);
void command_bench(const options *o);
void command_check(const options *o);
void command_compare(const options *o);
void command_inspect(const options *o);
void command_devices(const options *o);

#endif
