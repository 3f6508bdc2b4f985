/* The command line. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "pteron.h"

#include <stdbool.h>

typedef enum command {
    COMMAND_RUN = 1,
    COMMAND_BENCH = 2,
    COMMAND_CHECK = 4,
    COMMAND_COMPARE = 8,
    COMMAND_INSPECT = 16,
    COMMAND_DEVICES = 32
} command;

typedef struct word_list {
    const char **items;
    size_t count;
} word_list;

/* One number for every channel, or one for each of three. `count` is 0 if it was not given. */
typedef struct channel_numbers {
    double values[3];
    int count;
} channel_numbers;

typedef struct given_number {
    double value;
    bool is_given;
} given_number;

/* What was not given is zero. */
typedef struct options {
    command command;
    word_list operands; /* The model (two, to compare), then its inputs. */
    word_list data, expect;
    const char *device, *method, *cache, *out, *labels, *trace, *each;
    uint32_t threads, runs;
    pteron_precision precision;
    channel_numbers mean, std;
    bool json, profile, as_declared, jsonl, dot;
    given_number rtol, atol;
} options;

/* Exits if the usage is wrong, and after it has answered --help or --version. */
options parse_options(int argc, char **argv);
void free_options(options *o);

#endif
