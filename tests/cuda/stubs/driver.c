#include "shared.h"

enum { MAJOR = 75, MINOR = 76 };

int cuDriverGetVersion(int *version) { *version = setting("STUB_DRIVER", 13000); return 0; }
int cuDeviceGetCount(int *count) { *count = setting("STUB_GPUS", 1); return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strncpy(name, "Stand-in", size); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 16ul << 30; return 0; }
int cuModuleLoadData(void **module) { return new_handle(module); }
int cuModuleGetFunction(void **function) { return new_handle(function); }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == MAJOR ? capability() / 10 : attribute == MINOR ? capability() % 10 : 0;
    return 0;
}
