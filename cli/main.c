/* The pteron command. It uses nothing of the library but pteron.h. */
#include "commands.h"
#include "report.h"
#include "system.h"

#include <errno.h>
#include <string.h>

int main(int argc, char **argv)
{
    begin_process();
    options o = parse_options(argc, argv);
    switch (o.command) {
    case COMMAND_RUN: command_run(&o); break;
    case COMMAND_BENCH: command_bench(&o); break;
    case COMMAND_CHECK: command_check(&o); break;
    case COMMAND_COMPARE: command_compare(&o); break;
    case COMMAND_INSPECT: command_inspect(&o); break;
    case COMMAND_DEVICES: command_devices(&o); break;
    }
    free_options(&o);
    if (fflush(stdout) != 0 || ferror(stdout))
        refuse("cannot write to the standard output: %s", strerror(errno));
    return 0;
}
