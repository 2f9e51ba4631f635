/* What the stand-ins share. Each setting is an environment variable; see machine.py. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline long setting(const char *name, long otherwise) {
    const char *value = getenv(name);
    return value ? atol(value) : otherwise;
}

static inline int capability(void) { return setting("STUB_CAPABILITY", 90); }

/* Adds a line to the file that the tests read. */
static inline void record(const char *event, long value) {
    FILE *log = fopen(getenv("STUB_EVENTS"), "a");
    fprintf(log, "%s %d %ld\n", event, getpid(), value);
    fclose(log);
}

static inline int new_handle(void **handle) {
    *handle = calloc(1, 8);
    return 0;
}
