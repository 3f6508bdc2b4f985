/* Recording a plan into a command buffer, and replaying that. These are pt_backend_ops. */
#ifndef PT_VULKAN_EXECUTOR_H
#define PT_VULKAN_EXECUTOR_H

#include "plan/backend.h"

size_t pt_vk_measure_scratch(pt_backend *backend, const pt_launch *launch);
pteron_status pt_vk_record(pt_backend *backend, const pt_plan *plan, pt_recording **out,
                           pteron_error *err);
void pt_vk_discard(pt_backend *backend, pt_recording *handle);
pteron_status pt_vk_run(pt_backend *backend, pt_recording *handle, const pt_request *run,
                        pteron_error *err);

#endif
