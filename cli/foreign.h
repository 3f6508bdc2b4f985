/* Names for the files that people pass by mistake. */
#ifndef CLI_FOREIGN_H
#define CLI_FOREIGN_H

#include "file.h"

/* What a download left in place of the file, such as "a web page"; NULL if it is no such thing. */
const char *failed_download(const file *f);

/* Such as "a WebP picture", for a file that the command cannot read. */
const char *what_it_is(const file *f);

#endif
