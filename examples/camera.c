/* Takes a VkImage, as a camera would leave one, through a chain of models on the app's own device,
 * and prints the best class. Only the last model's scores reach the host.
 *
 *     cc examples/camera.c -Iinclude -Lbuild -lpteron -lvulkan -lstb -Wl,-rpath,build -o camera
 *     python examples/export_camera.py 160 160 40 frame.pte
 *     ./camera demo/star.png frame.pte demo/shapes.pte
 *
 * The first model takes the frame as uint8 [height, width, 4]. A picture stands in for the camera.
 */
#include <pteron_vulkan.h>
#include <stb/stb_image.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MODELS = 4 };

static pteron_error err;

static void require(int holds, const char *message)
{
    if (holds)
        return;
    fprintf(stderr, "camera: %s\n", message);
    exit(1);
}

#define PTERON(call) require((call) == PTERON_OK, err.message)
#define VULKAN(call) require((call) >= VK_SUCCESS, #call " failed")

/* ---- What an app has already: a device, and frames ---- */

static pteron_vulkan_options open_instance(void)
{
    pteron_vulkan_options vulkan = {sizeof vulkan, vkGetInstanceProcAddr};
    VULKAN(vkEnumerateInstanceVersion(&vulkan.api_version));
    VkApplicationInfo app = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = vulkan.api_version};
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &app};
    VULKAN(vkCreateInstance(&info, NULL, &vulkan.instance));
    VULKAN(vkEnumeratePhysicalDevices(vulkan.instance, &(uint32_t){1}, &vulkan.physical_device));
    return vulkan;
}

/* The app makes the device, with what Pteron asks for beside anything of its own. */
static pteron_device *open_device(pteron_vulkan_options *vulkan)
{
    pteron_vulkan_wants *wants;
    PTERON(pteron_vulkan_ask(vulkan, NULL, &wants, &err));
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = wants->features,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue,
        .enabledExtensionCount = wants->extension_count,
        .ppEnabledExtensionNames = wants->extensions,
    };
    VULKAN(vkCreateDevice(vulkan->physical_device, &info, NULL, &vulkan->device));
    vkGetDeviceQueue(vulkan->device, 0, 0, &vulkan->queue);

    pteron_vulkan_options shared = *vulkan;
    pteron_device *device;
    shared.made_with = &info;
    PTERON(pteron_vulkan_device_open(&shared, NULL, &device, &err));
    pteron_vulkan_wants_free(wants);
    return device;
}

static VkDeviceMemory allocate_mappable(const pteron_vulkan_options *vulkan, VkImage image)
{
    const VkMemoryPropertyFlags wanted =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkPhysicalDeviceMemoryProperties all;
    VkMemoryRequirements needs;
    vkGetPhysicalDeviceMemoryProperties(vulkan->physical_device, &all);
    vkGetImageMemoryRequirements(vulkan->device, image, &needs);
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size};
    while (!(needs.memoryTypeBits >> info.memoryTypeIndex & 1) ||
           (all.memoryTypes[info.memoryTypeIndex].propertyFlags & wanted) != wanted)
        info.memoryTypeIndex++;
    VkDeviceMemory memory;
    VULKAN(vkAllocateMemory(vulkan->device, &info, NULL, &memory));
    VULKAN(vkBindImageMemory(vulkan->device, image, memory, 0));
    return memory;
}

static pteron_vulkan_image take_frame(const pteron_vulkan_options *vulkan, const char *path,
                                      VkDeviceMemory *memory)
{
    int width, height, channels;
    unsigned char *pixels = stbi_load(path, &width, &height, &channels, 4);
    require(pixels != NULL, "cannot read the picture");
    VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {(uint32_t)width, (uint32_t)height, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .tiling = VK_IMAGE_TILING_LINEAR,
        .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT,
        .initialLayout = VK_IMAGE_LAYOUT_PREINITIALIZED,
    };
    pteron_vulkan_image frame = {
        .size = sizeof frame,
        .format = info.format,
        .area.extent = {info.extent.width, info.extent.height},
        .layout = info.initialLayout,
        .final_layout = VK_IMAGE_LAYOUT_GENERAL,
    };
    VULKAN(vkCreateImage(vulkan->device, &info, NULL, &frame.image));
    *memory = allocate_mappable(vulkan, frame.image);

    VkSubresourceLayout rows;
    void *mapped;
    size_t row_bytes = 4 * (size_t)width;
    vkGetImageSubresourceLayout(vulkan->device, frame.image,
                                &(VkImageSubresource){VK_IMAGE_ASPECT_COLOR_BIT}, &rows);
    VULKAN(vkMapMemory(vulkan->device, *memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    for (size_t y = 0; y < (size_t)height; y++)
        memcpy((char *)mapped + rows.offset + y * rows.rowPitch, pixels + y * row_bytes, row_bytes);
    stbi_image_free(pixels);
    return frame;
}

/* ---- The models ---- */

/* Makes a session that reads `*tensor` from `from`. It gives its output's type and a new buffer. */
static pteron_session *add_model(pteron_device *device, const char *path, pteron_tensor *tensor,
                                 pteron_buffer *from, pteron_buffer **to)
{
    pteron_session_options options = {sizeof options, device};
    pteron_model *model;
    pteron_session *session;
    const pteron_method_info *method;
    PTERON(pteron_model_load(path, NULL, &model, &err));
    PTERON(pteron_model_find_method(model, NULL, &method, &err));
    require(method->output_count == 1, "each model must have one output");
    PTERON(pteron_session_create(model, &options, &session, &err));
    pteron_binding input = {sizeof input, *tensor, .buffer = from};
    PTERON(pteron_session_bind_input(session, NULL, 0, &input, &err));

    const pteron_tensor_info *info = method->outputs[0];
    *tensor = (pteron_tensor){NULL, info->dtype, info->rank};
    memcpy(tensor->shape, info->shape, sizeof info->shape);
    PTERON(pteron_buffer_create(device, pteron_tensor_bytes(tensor), NULL, to, &err));
    pteron_binding output = {sizeof output, .buffer = *to};
    PTERON(pteron_session_bind_output(session, NULL, 0, &output, &err));
    pteron_model_free(model);
    return session;
}

static void print_best(pteron_buffer *buffer, const pteron_tensor *tensor)
{
    size_t size = pteron_tensor_bytes(tensor), best = 0;
    require(tensor->dtype == PTERON_FLOAT32 && size, "the last model must give float32 scores");
    float *scores = malloc(size);
    require(scores != NULL, "out of memory");
    PTERON(pteron_buffer_read(buffer, 0, scores, size, PTERON_FLOAT32, &err));
    for (size_t i = 1; i < size / sizeof *scores; i++)
        best = scores[i] > scores[best] ? i : best;
    printf("class %zu, score %g\n", best, scores[best]);
    free(scores);
}

int main(int argc, char **argv)
{
    int count = argc - 2;
    require(count >= 1 && count <= MAX_MODELS, "usage: camera PICTURE MODEL...");
    pteron_vulkan_options vulkan = open_instance();
    pteron_device *device = open_device(&vulkan);
    VkDeviceMemory memory;
    pteron_vulkan_image frame = take_frame(&vulkan, argv[1], &memory);

    pteron_tensor tensor = {
        NULL, PTERON_UINT8, 3, {frame.area.extent.height, frame.area.extent.width, 4}};
    pteron_buffer *buffers[MAX_MODELS + 1];
    pteron_session *sessions[MAX_MODELS];
    PTERON(pteron_buffer_create(device, pteron_tensor_bytes(&tensor), NULL, &buffers[0], &err));
    for (int i = 0; i < count; i++)
        sessions[i] = add_model(device, argv[2 + i], &tensor, buffers[i], &buffers[i + 1]);

    /* This much is done for each frame. A camera on another queue needs pteron_vulkan_wait first.
     */
    PTERON(pteron_vulkan_copy_image(&frame, buffers[0], 0, &err));
    for (int i = 0; i < count; i++)
        PTERON(pteron_session_run(sessions[i], NULL, NULL, 0, NULL, 0, &err));
    print_best(buffers[count], &tensor);

    for (int i = 0; i < count; i++)
        pteron_session_free(sessions[i]);
    for (int i = 0; i <= count; i++)
        pteron_buffer_free(buffers[i]);
    pteron_device_free(device);
    vkDestroyImage(vulkan.device, frame.image, NULL);
    vkFreeMemory(vulkan.device, memory, NULL);
    vkDestroyDevice(vulkan.device, NULL);
    vkDestroyInstance(vulkan.instance, NULL);
    return 0;
}
