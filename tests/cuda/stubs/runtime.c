/* Device memory is host memory, and kernels do nothing. */
#include "shared.h"
#include <malloc.h>

enum { OUT_OF_MEMORY = 2, OLD_DRIVER = 35, ILLEGAL_ADDRESS = 700 };
enum { PROCESSORS = 16, MAJOR = 75, MINOR = 76, SHARED_MEMORY = 97 };
enum { PROCESSOR_COUNT = 132, SHARED_BYTES = 232448 };

static __thread int device, has_launched;
static _Atomic long allocated;
static int sticky_error;

/* Deleting the file STUB_FAULT, once a test has made it, ruins this process's context for good. */
static int context_status(void) {
    const char *trigger = getenv("STUB_FAULT");
    if (trigger && unlink(trigger) == 0) sticky_error = ILLEGAL_ADDRESS;
    return sticky_error;
}

const char *cudaGetErrorString(int error) {
    if (error == OUT_OF_MEMORY) return "out of memory";
    if (error == OLD_DRIVER) return "CUDA driver version is insufficient for CUDA runtime version";
    return "an illegal memory access was encountered";
}
const char *cudaGetErrorName(int error) { return "cudaError"; }

int cudaSetDevice(int index) {
    device = index;
    return setting("STUB_DRIVER", 13000) < 13000 ? OLD_DRIVER : 0;
}
int cudaGetDevice(int *index) { *index = device; return 0; }
int cudaGetDeviceCount(int *count) { *count = setting("STUB_GPUS", 1); return 0; }
int cudaDriverGetVersion(int *version) { *version = setting("STUB_DRIVER", 13000); return 0; }
int cudaRuntimeGetVersion(int *version) { *version = 13000; return 0; }
int cudaMemGetInfo(size_t *free, size_t *total) { *free = *total = 16ul << 30; return 0; }

/* The offsets are those of CUDA 13's cudaDeviceProp, so that no header is needed. */
int cudaGetDeviceProperties(char *properties, int index) {
#define SET(type, offset, value) (*(type *)(properties + (offset)) = (value))
    memset(properties, 0, 1008);
    SET(size_t, 288, 16ul << 30);   /* totalGlobalMem */
    SET(size_t, 296, 48 << 10);     /* sharedMemPerBlock */
    SET(int, 304, 1 << 16);         /* regsPerBlock */
    SET(int, 308, 32);              /* warpSize */
    SET(int, 320, 1024);            /* maxThreadsPerBlock */
    for (int axis = 0; axis < 3; axis++) {
        SET(int, 324 + 4 * axis, 1024);                     /* maxThreadsDim */
        SET(int, 336 + 4 * axis, axis ? 65535 : INT32_MAX); /* maxGridSize */
    }
    SET(int, 360, capability() / 10);
    SET(int, 364, capability() % 10);
    SET(int, 384, PROCESSOR_COUNT);
    SET(int, 604, 2048);            /* maxThreadsPerMultiProcessor */
    SET(size_t, 624, SHARED_BYTES); /* sharedMemPerMultiprocessor */
    SET(size_t, 672, SHARED_BYTES); /* sharedMemPerBlockOptin */
    return 0;
}

int cudaDeviceGetAttribute(int *value, int attribute, int index) {
    switch (attribute) {
        case PROCESSORS: *value = PROCESSOR_COUNT; break;
        case MAJOR: *value = capability() / 10; break;
        case MINOR: *value = capability() % 10; break;
        case SHARED_MEMORY: *value = SHARED_BYTES; break;
        default: *value = 1024;
    }
    return 0;
}

int cudaFuncGetAttributes(int *attributes) {
    memset(attributes, 0, 144);
    attributes[6] = 1024;                         /* maxThreadsPerBlock */
    attributes[8] = attributes[9] = capability(); /* ptxVersion, binaryVersion */
    return 0;
}
int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) { *blocks = 2; return 0; }

int cudaMalloc(void **pointer, size_t bytes) {
    if (allocated + bytes > setting("STUB_FREE_BYTES", 1l << 40)) return OUT_OF_MEMORY;
    *pointer = calloc(1, bytes);
    allocated += malloc_usable_size(*pointer);
    return 0;
}
int cudaFree(void *pointer) { allocated -= malloc_usable_size(pointer); free(pointer); return 0; }
int cudaMallocHost(void **pointer, size_t bytes) { *pointer = calloc(1, bytes); return 0; }
int cudaHostAlloc(void **pointer, size_t bytes) { return cudaMallocHost(pointer, bytes); }
int cudaFreeHost(void *pointer) { free(pointer); return 0; }

/* No kernel wrote what comes back from the device, so it is zeros and not stale memory. */
int cudaMemcpy(void *target, const void *source, size_t bytes, int kind) {
    enum { DEVICE_TO_HOST = 2 };
    if (kind == DEVICE_TO_HOST) memset(target, 0, bytes);
    else memmove(target, source, bytes);
    return context_status();
}
int cudaMemcpyAsync(void *target, const void *source, size_t bytes, int kind) {
    return cudaMemcpy(target, source, bytes, kind);
}

int cudaStreamCreate(void **stream) { return new_handle(stream); }
int cudaStreamCreateWithFlags(void **stream) { return new_handle(stream); }
int cudaStreamIsCapturing(void *stream, int *status) { *status = 0; return 0; }
int cudaEventCreate(void **event) { return new_handle(event); }
int cudaEventCreateWithFlags(void **event) { return new_handle(event); }
void *__cudaRegisterFatBinary(void) { return calloc(1, 64); }

int __cudaLaunchKernel(void) {
    if (!has_launched) record("thread_on_gpu", device);
    has_launched = 1;
    return 0;
}
