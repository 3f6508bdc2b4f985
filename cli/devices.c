/* pteron devices: lists what a model can run on. */
#include "commands.h"
#include "report.h"

static void print_as_text(void *context, const pteron_device_info *info)
{
    (void)context;
    printf("%-10s", info->name);
    print_text(stdout, info->description);
    puts(info->is_software ? " [software]" : "");
}

static void print_as_json(void *context, const pteron_device_info *info)
{
    size_t *count = context;
    printf("%s{\"name\": ", (*count)++ ? ", " : "");
    print_json(stdout, info->name);
    fputs(", \"description\": ", stdout);
    print_json(stdout, info->description);
    printf(", \"is_software\": %s}", info->is_software ? "true" : "false");
}

void command_devices(const options *o)
{
    pteron_error err;
    size_t count = 0;
    fputs(o->json ? "[" : "", stdout);
    require(pteron_device_list(o->json ? print_as_json : print_as_text, &count, &err), &err);
    fputs(o->json ? "]\n" : "", stdout);
}
