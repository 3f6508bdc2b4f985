/* NumPy's .npy files, versions 1 to 3. */
#ifndef CLI_NPY_H
#define CLI_NPY_H

#include "file.h"
#include "pteron.h"

bool is_npy(const file *f);

/* The array, in row-major order and this machine's byte order. Its data is for release(). */
pteron_tensor read_npy(const file *f);

void write_npy(const char *path, const pteron_tensor *t);

#endif
