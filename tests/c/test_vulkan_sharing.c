/* An application with a Vulkan device of its own, which it shares through pteron_vulkan.h. Each
 * test's state says whether memory is shared or staged, or is empty to leave that to the device. */
#include "built_model.h"
#include "pteron_vulkan.h"
#include "validation.h"

#include "base/thread.h"

#include <stdlib.h>

enum { COUNT = 64, BYTES = COUNT * sizeof(float), BUFFER_BYTES = 4096, FILLER = 0xA5 };
enum { INPUTS, MIDDLES, OUTPUTS, ON_HOST, BUFFERS };

static struct {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkBuffer buffers[BUFFERS];
    VkDeviceMemory memories[BUFFERS];
    uint8_t *host; /* The contents of buffers[ON_HOST]. */

    pteron_vulkan_options shared;
    pteron_device *pteron;
    bool is_locked;
    int submits, copies; /* By Pteron, and of the application's buffers. */
} app;

#define VK_OK(call) assert_int_equal((call), VK_SUCCESS)

/* ---- What Pteron is given ---- */

static void lock_queue(void *context)
{
    assert_ptr_equal(context, &app);
    assert_false(app.is_locked);
    app.is_locked = true;
}

static void unlock_queue(void *context)
{
    (void)context;
    app.is_locked = false;
}

static VkResult VKAPI_CALL watch_submit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits,
                                        VkFence fence)
{
    assert_true(app.is_locked);
    app.submits++;
    return vkQueueSubmit(queue, count, submits, fence);
}

static void VKAPI_CALL watch_copy(VkCommandBuffer commands, VkBuffer from, VkBuffer to,
                                  uint32_t count, const VkBufferCopy *regions)
{
    for (int i = 0; i < BUFFERS; i++)
        app.copies += from == app.buffers[i] || to == app.buffers[i];
    vkCmdCopyBuffer(commands, from, to, count, regions);
}

static PFN_vkVoidFunction VKAPI_CALL find_device_function(VkDevice device, const char *name)
{
    if (strcmp(name, "vkQueueSubmit") == 0)
        return (PFN_vkVoidFunction)watch_submit;
    if (strcmp(name, "vkCmdCopyBuffer") == 0)
        return (PFN_vkVoidFunction)watch_copy;
    return vkGetDeviceProcAddr(device, name);
}

static PFN_vkVoidFunction VKAPI_CALL find_function(VkInstance instance, const char *name)
{
    if (strcmp(name, "vkGetDeviceProcAddr") == 0)
        return (PFN_vkVoidFunction)find_device_function;
    return vkGetInstanceProcAddr(instance, name);
}

/* ---- The application's own Vulkan ---- */

static VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags wanted)
{
    VkPhysicalDeviceMemoryProperties all;
    vkGetPhysicalDeviceMemoryProperties(app.physical, &all);
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size};
    while (!(needs.memoryTypeBits >> info.memoryTypeIndex & 1) ||
           (all.memoryTypes[info.memoryTypeIndex].propertyFlags & wanted) != wanted)
        info.memoryTypeIndex++;
    VkDeviceMemory memory;
    VK_OK(vkAllocateMemory(app.device, &info, NULL, &memory));
    return memory;
}

static void make_buffer(int number, VkMemoryPropertyFlags wanted)
{
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = BUFFER_BYTES,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                 VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    VkMemoryRequirements needs;
    VK_OK(vkCreateBuffer(app.device, &info, NULL, &app.buffers[number]));
    vkGetBufferMemoryRequirements(app.device, app.buffers[number], &needs);
    app.memories[number] = allocate(needs, wanted);
    VK_OK(vkBindBufferMemory(app.device, app.buffers[number], app.memories[number], 0));
}

static void begin_commands(void)
{
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VK_OK(vkBeginCommandBuffer(app.commands, &info));
}

static void finish_commands(void)
{
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT,
                               VK_ACCESS_HOST_READ_BIT};
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                           .pCommandBuffers = &app.commands};
    vkCmdPipelineBarrier(app.commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT,
                         0, 1, &barrier, 0, NULL, 0, NULL);
    VK_OK(vkEndCommandBuffer(app.commands));
    VK_OK(vkQueueSubmit(app.queue, 1, &submit, VK_NULL_HANDLE));
    VK_OK(vkQueueWaitIdle(app.queue));
}

static void copy_buffer(int from, int to)
{
    begin_commands();
    vkCmdCopyBuffer(app.commands, app.buffers[from], app.buffers[to], 1,
                    &(VkBufferCopy){0, 0, BUFFER_BYTES});
    finish_commands();
}

/* Makes the device with what Pteron asks for, and with timeline semaphores. */
static void open_devices(void)
{
    pteron_vulkan_wants *wants;
    TEST_OK(pteron_vulkan_ask(&app.shared, NULL, &wants, &err));
    VkPhysicalDeviceVulkan12Features own = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    VkBaseOutStructure *core = wants->features;
    while (core && core->sType != own.sType)
        core = core->pNext;
    (core ? (VkPhysicalDeviceVulkan12Features *)core : &own)->timelineSemaphore = VK_TRUE;
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = core ? wants->features : &own,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue,
        .enabledExtensionCount = wants->extension_count,
        .ppEnabledExtensionNames = wants->extensions,
    };
    VK_OK(vkCreateDevice(app.physical, &info, NULL, &app.device));
    vkGetDeviceQueue(app.device, 0, 0, &app.queue);
    app.shared.device = app.device;
    app.shared.queue = app.queue;
    app.shared.made_with = &info;
    TEST_OK(pteron_vulkan_device_open(&app.shared, NULL, &app.pteron, &err));
    app.shared.made_with = NULL;
    pteron_vulkan_wants_free(wants);
}

/* Every buffer starts full of FILLER. */
static int start_app(void **state)
{
    setenv("PTERON_VULKAN_MEMORY", *state, 1);
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application};
    VK_OK(vkCreateInstance(&info, NULL, &app.instance));
    assert_true(vkEnumeratePhysicalDevices(app.instance, &(uint32_t){1}, &app.physical) >= 0);
    app.shared = (pteron_vulkan_options){sizeof app.shared,
                                         find_function,
                                         app.instance,
                                         application.apiVersion,
                                         app.physical,
                                         .lock_queue = lock_queue,
                                         .unlock_queue = unlock_queue,
                                         .context = &app};
    open_devices();

    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    VK_OK(vkCreateCommandPool(app.device, &pool, NULL, &app.pool));
    VkCommandBufferAllocateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = app.pool, .commandBufferCount = 1};
    VK_OK(vkAllocateCommandBuffers(app.device, &commands, &app.commands));
    make_buffer(ON_HOST,
                VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    void *host;
    VK_OK(vkMapMemory(app.device, app.memories[ON_HOST], 0, VK_WHOLE_SIZE, 0, &host));
    app.host = memset(host, FILLER, BUFFER_BYTES);
    for (int i = 0; i < ON_HOST; i++) {
        make_buffer(i, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
        copy_buffer(ON_HOST, i);
    }
    return 0;
}

/* The layer of Debian 12 races with a timeline semaphore that the host signals, and times out. */
static int start_app_unvalidated(void **state)
{
    unsetenv("VK_INSTANCE_LAYERS");
    start_app(state);
    return setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation", 1);
}

static int stop_app(void **state)
{
    pteron_device_free(app.pteron);
    for (int i = 0; i < BUFFERS; i++) {
        vkDestroyBuffer(app.device, app.buffers[i], NULL);
        vkFreeMemory(app.device, app.memories[i], NULL);
    }
    vkDestroyCommandPool(app.device, app.pool, NULL);
    vkDestroyDevice(app.device, NULL);
    vkDestroyInstance(app.instance, NULL);
    memset(&app, 0, sizeof app);
    return test_validation_check(state);
}

/* ---- Models ---- */

static pt_value *vector_input(pt_graph *g, pteron_dtype dtype, int64_t count)
{
    pt_shape shape = pt_shape_of(g, 1, &count);
    return pt_input(g, dtype, &shape);
}

static void running_sums(pt_graph *g)
{
    pt_output(g, pt_scan(g, vector_input(g, PTERON_FLOAT32, COUNT), PT_COMBINE_SUM, 0));
}

static void negatives(pt_graph *g)
{
    pt_output(g, pt_unary(g, PT_FN_NEG, vector_input(g, PTERON_FLOAT32, COUNT)));
}

static void times_reverse(pt_graph *g)
{
    pt_value *x = vector_input(g, PTERON_FLOAT32, COUNT);
    pt_value *reversed = pt_slice(g, x, 0, pt_int_of(g, COUNT - 1), pt_int_of(g, COUNT), -1);
    pt_output(g, pt_mul(g, x, reversed));
}

static void five_bytes(pt_graph *g)
{
    pt_output(g, pt_cast(g, vector_input(g, PTERON_FLOAT32, 5), PTERON_UINT8));
}

static pteron_buffer *wrap(int number, size_t offset, size_t size)
{
    pteron_buffer *buffer;
    TEST_OK(
        pteron_vulkan_buffer_wrap(app.pteron, app.buffers[number], offset, size, &buffer, &err));
    return buffer;
}

/* The session takes the buffers over. */
static pteron_session *bound_session(void (*build)(pt_graph *g), int64_t count,
                                     pteron_buffer *input, pteron_buffer *output)
{
    pteron_model *model = test_built_model(build);
    pteron_session_options options = {sizeof options, app.pteron};
    pteron_binding in = {sizeof in, {NULL, PTERON_FLOAT32, 1, {count}}, .buffer = input};
    pteron_binding out = {sizeof out, .buffer = output};
    pteron_session *session;
    TEST_OK(pteron_session_create(model, &options, &session, &err));
    TEST_OK(pteron_session_bind_input(session, NULL, 0, &in, &err));
    TEST_OK(pteron_session_bind_output(session, NULL, 0, &out, &err));
    pteron_buffer_free(input);
    pteron_buffer_free(output);
    pteron_model_free(model);
    return session;
}

static void run(pteron_session *session)
{
    TEST_OK(pteron_session_run(session, NULL, NULL, 0, NULL, 0, &err));
}

static float counting(int i)
{
    return (float)(i + 1);
}

static float triangle(int i)
{
    return counting(i) * counting(i + 1) / 2;
}

static float negative_triangle(int i)
{
    return -triangle(i);
}

static float mirrored_product(int i)
{
    return counting(i) * counting(COUNT - 1 - i);
}

static void lay_out(uint8_t *bytes, size_t offset, float (*element)(int i))
{
    memset(bytes, FILLER, BUFFER_BYTES);
    for (int i = 0; i < COUNT; i++)
        memcpy(bytes + offset + i * sizeof(float), &(float){element(i)}, sizeof(float));
}

static void put_inputs(size_t offset)
{
    lay_out(app.host, offset, counting);
    copy_buffer(ON_HOST, INPUTS);
}

static void expect_buffer(int number, size_t offset, float (*element)(int i))
{
    uint8_t wanted[BUFFER_BYTES];
    lay_out(wanted, offset, element);
    copy_buffer(number, ON_HOST);
    assert_memory_equal(app.host, wanted, BUFFER_BYTES);
}

/* ---- Buffers ---- */

/* Pteron is gone by the time that the buffers are read. */
static void chain(size_t offset)
{
    put_inputs(offset);
    pteron_session *first = bound_session(running_sums, COUNT, wrap(INPUTS, offset, BYTES),
                                          wrap(MIDDLES, 2 * offset, BYTES));
    pteron_session *second = bound_session(negatives, COUNT, wrap(MIDDLES, 2 * offset, BYTES),
                                           wrap(OUTPUTS, 3 * offset, BYTES));
    for (int round = 0; round < 2; round++) {
        app.submits = 0;
        run(first);
        run(second);
    }
    assert_int_equal(app.submits, 2);
    pteron_device_free(app.pteron);
    app.pteron = NULL;
    pteron_session_free(first);
    pteron_session_free(second);

    expect_buffer(INPUTS, offset, counting);
    expect_buffer(MIDDLES, 2 * offset, triangle);
    expect_buffer(OUTPUTS, 3 * offset, negative_triangle);
}

static void two_models_are_chained_with_no_copy(void **state)
{
    (void)state;
    chain(256);
    assert_int_equal(app.copies, 0);
}

static void any_offset_will_do(void **state)
{
    (void)state;
    chain(5);
    assert_int_equal(app.copies, 4);
}

static void an_output_may_wrap_the_bytes_of_an_input(void **state)
{
    (void)state;
    put_inputs(0);
    pteron_session *session =
        bound_session(times_reverse, COUNT, wrap(INPUTS, 0, BYTES), wrap(INPUTS, 0, BYTES));
    run(session);
    pteron_session_free(session);
    expect_buffer(INPUTS, 0, mirrored_product);
    assert_int_equal(app.copies, 1);
}

static void a_short_output_leaves_its_neighbours_alone(void **state)
{
    (void)state;
    put_inputs(0);
    pteron_session *session =
        bound_session(five_bytes, 5, wrap(INPUTS, 0, BYTES), wrap(OUTPUTS, 0, 5));
    run(session);
    pteron_session_free(session);
    copy_buffer(OUTPUTS, ON_HOST);
    assert_memory_equal(app.host, ((uint8_t[]){1, 2, 3, 4, 5, FILLER, FILLER, FILLER}), 8);
}

static void a_wrapped_buffer_is_written_and_read_from_its_offset(void **state)
{
    (void)state;
    uint8_t bytes[4];
    size_t held = pteron_device_held_bytes(app.pteron);
    pteron_buffer *buffer = wrap(INPUTS, 7, 4);
    assert_int_equal(pteron_device_held_bytes(app.pteron), held);
    TEST_OK(pteron_buffer_write(buffer, 1, "ab", 2, PTERON_WRITE_QUEUED, &err));
    TEST_OK(pteron_buffer_read(buffer, 0, bytes, 4, PTERON_UINT8, &err));
    assert_memory_equal(bytes, ((uint8_t[]){FILLER, 'a', 'b', FILLER}), 4);
    pteron_buffer_free(buffer);
    copy_buffer(INPUTS, ON_HOST);
    assert_memory_equal(app.host + 7, bytes, 4);
}

/* ---- Images ---- */

enum { SIDE = 16 };

static void change_layout(VkImage image, VkImageLayout from, VkImageLayout to)
{
    VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .oldLayout = from,
        .newLayout = to,
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    vkCmdPipelineBarrier(app.commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                         VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
}

/* Texel (x, y) is 100 y + x. The layer knows the image's layout, and checks each use of it. */
static VkImage make_image(VkDeviceMemory *memory)
{
    VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R32_SFLOAT,
        .extent = {SIDE, SIDE, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    };
    VkImage image;
    VkMemoryRequirements needs;
    VK_OK(vkCreateImage(app.device, &info, NULL, &image));
    vkGetImageMemoryRequirements(app.device, image, &needs);
    *memory = allocate(needs, 0);
    VK_OK(vkBindImageMemory(app.device, image, *memory, 0));
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++)
            ((float *)app.host)[y * SIDE + x] = (float)(100 * y + x);
    }
    VkBufferImageCopy all = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                             .imageExtent = info.extent};
    begin_commands();
    change_layout(image, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
    vkCmdCopyBufferToImage(app.commands, app.buffers[ON_HOST], image,
                           VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, 1, &all);
    finish_commands();
    return image;
}

static float negative_texel(int i)
{
    int x = 3 + i % 8, y = 5 + i / 8;
    return -(float)(100 * y + x);
}

static void part_of_an_image_feeds_a_model(void **state)
{
    (void)state;
    VkDeviceMemory memory;
    pteron_vulkan_image image = {sizeof image, make_image(&memory), VK_FORMAT_R32_SFLOAT,
                                 .area = {{3, 5}, {8, 8}},
                                 .layout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL};
    pteron_buffer *frame;
    TEST_OK(pteron_buffer_create(app.pteron, BYTES, NULL, &frame, &err));
    TEST_OK(pteron_vulkan_copy_image(&image, frame, 0, &err));
    image.final_layout = VK_IMAGE_LAYOUT_GENERAL;
    TEST_OK(pteron_vulkan_copy_image(&image, frame, 0, &err));

    TEST_FAILS(pteron_vulkan_copy_image(&image, frame, 4, &err), PTERON_BAD_ARGUMENT,
               "8 by 8 texels of 4 bytes to offset 4: the buffer has 256");
    image.area.extent.height = 1;
    TEST_FAILS(pteron_vulkan_copy_image(&image, frame, 2, &err), PTERON_BAD_ARGUMENT,
               "wanted a multiple of 4");
    image.layout = VK_IMAGE_LAYOUT_UNDEFINED;
    TEST_FAILS(pteron_vulkan_copy_image(&image, frame, 0, &err), PTERON_BAD_ARGUMENT, "undefined");
    image.format = VK_FORMAT_BC1_RGB_UNORM_BLOCK;
    TEST_FAILS(pteron_vulkan_copy_image(&image, frame, 0, &err), PTERON_UNSUPPORTED,
               "uncompressed");

    pteron_session *session = bound_session(negatives, COUNT, frame, wrap(OUTPUTS, 0, BYTES));
    run(session);
    pteron_session_free(session);
    expect_buffer(OUTPUTS, 0, negative_texel);
    begin_commands();
    change_layout(image.image, VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
    finish_commands();
    vkDestroyImage(app.device, image.image, NULL);
    vkFreeMemory(app.device, memory, NULL);
}

/* ---- Semaphores ---- */

static VkSemaphore make_semaphore(VkSemaphoreType type)
{
    VkSemaphoreTypeCreateInfo kind = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL, type};
    VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &kind};
    VkSemaphore semaphore;
    VK_OK(vkCreateSemaphore(app.device, &info, NULL, &semaphore));
    return semaphore;
}

static void *produce_late(void *context)
{
    nanosleep(&(struct timespec){0, 50L * 1000 * 1000}, NULL);
    lay_out(app.host, 0, counting);
    VkSemaphoreSignalInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL,
                                  *(VkSemaphore *)context, 1};
    vkSignalSemaphore(app.device, &info);
    return NULL;
}

static void a_run_lies_between_timeline_values(void **state)
{
    (void)state;
    VkSemaphore timeline = make_semaphore(VK_SEMAPHORE_TYPE_TIMELINE);
    pteron_session *session =
        bound_session(running_sums, COUNT, wrap(ON_HOST, 0, BYTES), wrap(OUTPUTS, 0, BYTES));
    run(session);

    pt_thread producer;
    TEST_OK(pteron_vulkan_wait(app.pteron, timeline, 1, &err));
    assert_true(pt_thread_start(&producer, produce_late, &timeline));
    run(session);
    pt_thread_join(producer);
    TEST_OK(pteron_vulkan_signal(app.pteron, timeline, 7, &err));
    VkSemaphoreWaitInfo wait = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, .semaphoreCount = 1,
                                .pSemaphores = &timeline, .pValues = &(uint64_t){7}};
    VK_OK(vkWaitSemaphores(app.device, &wait, UINT64_MAX));

    pteron_session_free(session);
    expect_buffer(OUTPUTS, 0, triangle);
    vkDestroySemaphore(app.device, timeline, NULL);
}

/* The layer reports a wait that nothing signals, and a second signal with no wait between. */
static void a_binary_semaphore_is_signalled_and_waited_for(void **state)
{
    (void)state;
    VkSemaphore binary = make_semaphore(VK_SEMAPHORE_TYPE_BINARY);
    for (int round = 0; round < 2; round++) {
        TEST_OK(pteron_vulkan_signal(app.pteron, binary, 0, &err));
        TEST_OK(pteron_vulkan_wait(app.pteron, binary, 0, &err));
    }
    assert_int_equal(app.submits, 4);
    VK_OK(vkQueueWaitIdle(app.queue));
    vkDestroySemaphore(app.device, binary, NULL);
}

/* ---- Devices ---- */

static void only_what_the_app_enabled_is_used(void **state)
{
    (void)state;
    pteron_device *own = test_device("vulkan:0", 1), *plain;
    assert_string_equal(pteron_device_describe(app.pteron)->description,
                        pteron_device_describe(own)->description);
    TEST_OK(pteron_vulkan_device_open(&app.shared, NULL, &plain, &err));
    assert_non_null(strstr(pteron_device_describe(plain)->description, "plain tier"));
    pteron_device_free(plain);

    pteron_buffer *buffer;
    TEST_FAILS(pteron_vulkan_buffer_wrap(own, app.buffers[INPUTS], 0, 4, &buffer, &err),
               PTERON_BAD_ARGUMENT, "is Pteron's own");
    pteron_device_free(own);
}

static void expect_refusal(const pteron_vulkan_options *options, pteron_status status,
                           const char *part)
{
    pteron_device *device;
    TEST_FAILS(pteron_vulkan_device_open(options, NULL, &device, &err), status, part);
    assert_null(device);
}

static void mistakes_are_named(void **state)
{
    (void)state;
    pteron_vulkan_options wrong[] = {app.shared, app.shared, app.shared, app.shared};
    wrong[0].queue = VK_NULL_HANDLE;
    wrong[1].unlock_queue = NULL;
    wrong[2].queue_family = 99;
    wrong[3].api_version = VK_API_VERSION_1_0;
    expect_refusal(NULL, PTERON_BAD_ARGUMENT, "lack get_instance_proc_addr");
    expect_refusal(&wrong[0], PTERON_BAD_ARGUMENT, "lack device or queue");
    expect_refusal(&wrong[1], PTERON_BAD_ARGUMENT, "wanted both");
    expect_refusal(&wrong[2], PTERON_BAD_ARGUMENT, "queue family 99");
    expect_refusal(&wrong[3], PTERON_NO_DEVICE, "wanted 1.1");
    pteron_buffer *buffer;
    TEST_FAILS(
        pteron_vulkan_buffer_wrap(app.pteron, app.buffers[INPUTS], 1 << 20, 4, &buffer, &err),
        PTERON_BAD_ARGUMENT, "the VkBuffer has at most");
}

#define APP_TEST(test, memory)                                                                     \
    {                                                                                              \
#test " (" memory ")", test, start_app, stop_app, memory                                   \
    }
#define IN_BOTH(test) APP_TEST(test, "shared"), APP_TEST(test, "staged")

/* cmocka gives a test its own state only if the group has none. */
static void *validated;

static int start(void **state)
{
    (void)state;
    return test_validation_start(&validated);
}

static int stop(void **state)
{
    (void)state;
    return test_validation_stop(&validated);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH(two_models_are_chained_with_no_copy),
        IN_BOTH(any_offset_will_do),
        IN_BOTH(part_of_an_image_feeds_a_model),
        APP_TEST(an_output_may_wrap_the_bytes_of_an_input, ""),
        APP_TEST(a_short_output_leaves_its_neighbours_alone, ""),
        APP_TEST(a_wrapped_buffer_is_written_and_read_from_its_offset, ""),
        cmocka_unit_test_prestate_setup_teardown(a_run_lies_between_timeline_values,
                                                 start_app_unvalidated, stop_app, ""),
        APP_TEST(a_binary_semaphore_is_signalled_and_waited_for, ""),
        APP_TEST(only_what_the_app_enabled_is_used, ""),
        APP_TEST(mistakes_are_named, ""),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
