#include "shared.h"

enum { EXECUTION_PLAN = 5 };                                     /* A kind of descriptor. */
enum { HEURISTIC_RESULTS = 202 };                                /* An attribute. */
enum { INT64 = 3, DESCRIPTOR = 15, KNOB_OR_NOTE = 23 };          /* Types of attribute. */

size_t cudnnGetVersion(void) { return 92900; }
const char *cudnnGetErrorString(int error) { return "error"; }
int cudnnCreate(void **handle) { return new_handle(handle); }
int cudnnCreateTensorDescriptor(void **descriptor) { return new_handle(descriptor); }
int cudnnCreateReduceTensorDescriptor(void **descriptor) { return new_handle(descriptor); }

int cudnnGetReductionIndicesSize(void *handle, void *how, void *from, void *to, size_t *bytes) {
    *bytes = 0;
    return 0;
}
int cudnnGetReductionWorkspaceSize(void *handle, void *how, void *from, void *to, size_t *bytes) {
    *bytes = 0;
    return 0;
}

int cudnnBackendCreateDescriptor(int kind, int **descriptor) {
    new_handle((void **)descriptor);
    **descriptor = kind;
    return 0;
}

int cudnnBackendFinalize(int *descriptor) {
    if (*descriptor == EXECUTION_PLAN) record("plan", 0);
    return 0;
}

/* The heuristics offer one engine, which needs no workspace. */
int cudnnBackendGetAttribute(void *of, int name, int type, int64_t room, int64_t *count, void *out) {
    if (count) *count = name == HEURISTIC_RESULTS || (type == DESCRIPTOR && room > 0);
    if (out && type == KNOB_OR_NOTE) *(int *)out = 0;
    if (out && type == INT64 && room > 0) *(int64_t *)out = 0;
    return 0;
}
