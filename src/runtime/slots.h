/* The host's access to the values that wait in slots. */
#ifndef PT_RUNTIME_SLOTS_H
#define PT_RUNTIME_SLOTS_H

#include "runtime/executable.h"

pteron_tensor pt_public_tensor(const pt_tensor *t, void *data);

/* Fails if any extent of this run has overflowed. */
pteron_status pt_check_arithmetic(const pt_executable *e, pteron_error *err);

/* Makes the slot's value the first `size` bytes of its own memory, which are yet to be written. */
pteron_status pt_slot_reserve(pt_executable *e, uint32_t slot, size_t size, pteron_error *err);
void pt_slot_release(pt_executable *e, uint32_t slot);

/* Gives the slot `data`, by a copy if its value is only on a GPU. */
pteron_status pt_slot_fetch(pt_executable *e, uint32_t slot, pteron_error *err);

/* The value where it lies on the host, with its strides. */
pteron_status pt_slot_locate(pt_executable *e, const pt_host_ref *ref, pt_tensor *out,
                             pteron_error *err);

pteron_status pt_slot_copy(pt_executable *e, const pt_tensor *from, uint32_t slot,
                           pteron_tensor *copy, pteron_error *err);

/* The value as a dense tensor: where it lies, if it may stay there, or else in its spare slot. */
pteron_status pt_slot_expose(pt_executable *e, const pt_host_ref *ref, bool must_own,
                             pteron_tensor *out, pteron_error *err);

#endif
