// libacl_rt.so: devices, memory, streams and error messages.
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "stand_in.h"

typedef struct Object {
    struct Object *next;
    Kind kind;
    int device;
    uintptr_t address;
    size_t size, padded_size;
    _Alignas(16) uint8_t contents[];
} Object;

typedef struct Task {
    struct Task *next;
    void *stream;
    int device, (*run)(void *);
    _Alignas(16) uint8_t argument[];
} Task;

enum { MAX_DEVICES = 64, JUNK = 0xCD };
#define FIRST_ADDRESS ((uintptr_t)0x70 << 48)  // above all that x86-64 and aarch64 map for a process

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // for the next three
static Object *objects;
static Task *tasks;
static uintptr_t next_address = FIRST_ADDRESS;
static _Atomic enum { NEW, STARTED, ENDED } state;
static atomic_int references[MAX_DEVICES], saturation_mode = 1;
static _Thread_local int device = -1;
static _Thread_local char unread[2048], last_read[2048];

static const char *setting(const char *name, const char *otherwise) {
    return getenv(name) ? getenv(name) : otherwise;
}

static void log_line(const char *format, ...) {
    FILE *file = fopen(setting("STAND_IN_LOG", ""), "a");
    if (!file) return;
    va_list values;
    va_start(values, format);
    vfprintf(file, format, values);
    va_end(values);
    fclose(file);
}

int stand_in_fail(int status, const char *format, ...) {
    char text[400], older[sizeof unread];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    strcpy(older, unread);
    snprintf(unread, sizeof unread, "EZ9999: %s\n%.1600s", text, older);
    return status;
}

const char *aclGetRecentErrMsg(void) {
    strcpy(last_read, unread);
    unread[0] = 0;
    return last_read[0] ? last_read : NULL;
}

// ---- Handles

void *stand_in_create(Kind kind, const void *contents, size_t size) {
    size_t padded_size = (size + 31) / 32 * 32 + (stand_in_is_950() ? 0 : 32);
    Object *object = malloc(sizeof(Object) + padded_size);
    if (!object) return NULL;
    memset(object->contents, JUNK, padded_size);
    if (contents) memcpy(object->contents, contents, size);
    pthread_mutex_lock(&lock);
    *object = (Object){objects, kind, device, next_address, size, padded_size};
    objects = object;
    next_address += size / 64 * 64 + (1 << 20) + 64;  // aligned to 64 bytes, and seldom to more
    pthread_mutex_unlock(&lock);
    return (void *)object->address;
}

static Object *holding(Kind kind, uintptr_t address) {
    pthread_mutex_lock(&lock);
    Object *object = objects;
    while (object && address - object->address > object->padded_size) object = object->next;
    pthread_mutex_unlock(&lock);
    if (!object || object->kind != kind) return NULL;
    return (kind == MEMORY || kind == STREAM) && object->device != device ? NULL : object;
}

void *stand_in_find(Kind kind, const void *handle) {
    Object *object = holding(kind, (uintptr_t)handle);
    return object && object->address == (uintptr_t)handle ? object->contents : NULL;
}

bool stand_in_destroy(Kind kind, const void *handle) {
    if (!stand_in_find(kind, handle)) return false;
    Object *object = holding(kind, (uintptr_t)handle), **link = &objects;
    pthread_mutex_lock(&lock);
    while (*link != object) link = &(*link)->next;
    *link = object->next;
    pthread_mutex_unlock(&lock);
    free(object);
    return true;
}

uint8_t *stand_in_memory(uintptr_t address, size_t size, bool allow_padding) {
    Object *object = holding(MEMORY, address);
    if (!object) return NULL;
    size_t start = address - object->address, end = allow_padding ? object->padded_size : object->size;
    return start <= end && size <= end - start ? object->contents + start : NULL;
}

// ---- Streams. NULL is the device's default stream.

static int require_stream(void *stream) {
    TRY(stand_in_require_device());
    REQUIRE(!stream || stand_in_find(STREAM, stream), BAD_STREAM, "%p is no stream of this device", stream);
    return 0;
}

// The oldest task of a stream, or NULL.
static Task *first_task(void *stream, bool remove) {
    pthread_mutex_lock(&lock);
    Task **link = &tasks;
    while (*link && ((*link)->stream != stream || (*link)->device != device)) link = &(*link)->next;
    Task *task = *link;
    if (task && remove) *link = task->next;
    pthread_mutex_unlock(&lock);
    return task;
}

int stand_in_enqueue(void *stream, int (*run)(void *), const void *argument, size_t size) {
    TRY(require_stream(stream));
    Task *task = malloc(sizeof(Task) + size), **link = &tasks;
    *task = (Task){NULL, stream, device, run};
    memcpy(task->argument, argument, size);
    pthread_mutex_lock(&lock);
    while (*link) link = &(*link)->next;
    *link = task;
    pthread_mutex_unlock(&lock);
    return 0;
}

int aclrtSynchronizeStreamWithTimeout(void *stream, int32_t ms) {
    TRY(require_stream(stream));
    REQUIRE(ms == -1 || ms > 0, BAD_ARGUMENT, "a timeout is -1 or above 0, not %d", ms);
    int last_failure = 0;
    for (Task *task; (task = first_task(stream, false)); free(first_task(stream, true))) {
        int status = task->run(task->argument);
        if (status == TIMED_OUT) {
            while (ms == -1) pause();
            nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000L}, NULL);
            return stand_in_fail(TIMED_OUT, "the stream did not finish in %d ms", ms);
        }
        if (status) last_failure = status;
    }
    return last_failure;
}

int aclrtSynchronizeStream(void *stream) { return aclrtSynchronizeStreamWithTimeout(stream, -1); }

int aclrtCreateStream(void **stream) {
    TRY(stand_in_require_device());
    REQUIRE(stream, BAD_ARGUMENT, "aclrtCreateStream: NULL");
    *stream = stand_in_create(STREAM, NULL, 0);
    return 0;
}

int aclrtDestroyStream(void *stream) {
    TRY(require_stream(stream));
    REQUIRE(!first_task(stream, false), BAD_ARGUMENT, "aclrtDestroyStream: synchronise first");
    REQUIRE(stand_in_destroy(STREAM, stream), BAD_ARGUMENT, "aclrtDestroyStream: NULL");
    return 0;
}

// ---- Memory

int aclrtMalloc(void **pointer, size_t size, int policy) {
    TRY(stand_in_require_device());
    REQUIRE(pointer && size, BAD_ARGUMENT, "aclrtMalloc: NULL, or a size of 0");
    REQUIRE(policy >= 0 && policy <= 7, BAD_ARGUMENT, "aclrtMalloc: unknown policy %d", policy);
    *pointer = size >> 36 ? NULL : stand_in_create(MEMORY, NULL, size);
    REQUIRE(*pointer, OUT_OF_MEMORY, "aclrtMalloc: no room for %zu bytes", size);
    return 0;
}

int aclrtFree(void *pointer) {
    TRY(stand_in_require_device());
    REQUIRE(stand_in_destroy(MEMORY, pointer), BAD_ARGUMENT, "aclrtFree: %p is no allocation", pointer);
    return 0;
}

int aclrtMemcpy(void *to, size_t room, const void *from, size_t size, int kind) {
    TRY(stand_in_require_device());
    if (!size) return 0;
    bool to_device = (uintptr_t)to >= FIRST_ADDRESS, from_device = (uintptr_t)from >= FIRST_ADDRESS;
    REQUIRE(kind == 4 || kind == 2 * from_device + to_device, BAD_ARGUMENT,
            "aclrtMemcpy: kind %d does not fit the pointers", kind);
    if (to_device) to = stand_in_memory((uintptr_t)to, room, false);
    if (from_device) from = stand_in_memory((uintptr_t)from, size, false);
    REQUIRE(to && from && size <= room, BAD_ARGUMENT, "aclrtMemcpy: NULL, or %zu bytes do not fit", size);
    memmove(to, from, size);
    return 0;
}

int aclrtMemset(void *pointer, size_t room, int32_t value, size_t size) {
    TRY(stand_in_require_device());
    uint8_t *bytes = stand_in_memory((uintptr_t)pointer, room, false);
    REQUIRE(bytes && size <= room, BAD_ARGUMENT, "aclrtMemset: %zu bytes are not in an allocation", size);
    memset(bytes, value, size);
    return 0;
}

// ---- Devices

const char *aclrtGetSocName(void) { return setting("STAND_IN_SOC", "Ascend910B3"); }

bool stand_in_is_950(void) { return strstr(aclrtGetSocName(), "950") || strstr(aclrtGetSocName(), "910_95"); }

bool stand_in_is_first_generation(void) {
    const char *name = aclrtGetSocName();
    bool is_a2 = strstr(name, "910B") && strcmp(name, "Ascend910B");  // the bare name is a first-generation chip's
    return !stand_in_is_950() && !is_a2 && !strstr(name, "910_93");
}

bool stand_in_is_310p(void) { return strstr(aclrtGetSocName(), "310P"); }

int stand_in_require_device(void) {
    REQUIRE(state == STARTED, NOT_STARTED, "acl is not running: call aclInit first");
    REQUIRE(device >= 0 && references[device], NO_DEVICE, "this thread has no device: call aclrtSetDevice");
    return 0;
}

int aclrtGetDeviceCount(uint32_t *count) {
    REQUIRE(state == STARTED, NOT_STARTED, "acl is not running: call aclInit first");
    REQUIRE(count, BAD_ARGUMENT, "aclrtGetDeviceCount: NULL");
    *count = atoi(setting("STAND_IN_DEVICES", "2"));
    return 0;
}

int aclrtSetDevice(int32_t id) {
    uint32_t count = 0;
    TRY(aclrtGetDeviceCount(&count));
    REQUIRE((uint32_t)id < count && id < MAX_DEVICES, BAD_DEVICE, "no device %d: there are %u", id, count);
    references[device = id]++;
    log_line("device %d pid %d\n", id, (int)getpid());
    return 0;
}

// The real reset frees what is left on the device. Here it stays, to be counted as a leak.
int aclrtResetDevice(int32_t id) {
    REQUIRE(id >= 0 && id < MAX_DEVICES && references[id], BAD_DEVICE, "device %d is not set", id);
    int own = device;
    device = id;
    if (references[id] == 1) {
        aclrtSynchronizeStream(NULL);
        for (Object *object = objects; object; object = object->next)
            if (object->kind == STREAM && object->device == id) aclrtSynchronizeStream((void *)object->address);
    }
    device = own;
    references[id]--;
    return 0;
}

int aclrtResetDeviceForce(int32_t id) {
    do TRY(aclrtResetDevice(id));
    while (references[id]);
    return 0;
}

// The mode is only remembered: no op here saturates.
int aclrtGetDeviceSatMode(int *mode) {
    TRY(stand_in_require_device());
    REQUIRE(mode, BAD_ARGUMENT, "aclrtGetDeviceSatMode: NULL");
    *mode = stand_in_is_first_generation() ? 0 : saturation_mode;
    return 0;
}

int aclrtSetDeviceSatMode(int mode) {
    TRY(stand_in_require_device());
    bool offered = mode == 0 ? !stand_in_is_950() : mode == 1 && !stand_in_is_first_generation();
    REQUIRE(offered, BAD_ARGUMENT, "%s has no saturation mode %d", aclrtGetSocName(), mode);
    saturation_mode = mode;
    return 0;
}

int aclInit(const char *config) {
    REQUIRE(state == NEW, STARTED_TWICE, "aclInit was called before");
    REQUIRE(!config || !*config || !access(config, R_OK), BAD_ARGUMENT, "aclInit: cannot read the config");
    state = STARTED;
    return 0;
}

int aclFinalize(void) {
    REQUIRE(state != NEW, NOT_STARTED, "aclFinalize without aclInit");
    REQUIRE(state != ENDED, ENDED_TWICE, "aclFinalize was called before");
    state = ENDED;
    int leaks = 0;
    for (Object *object = objects; object; object = object->next) leaks++;
    for (int id = 0; id < MAX_DEVICES; id++) leaks += references[id];
    log_line("finalize leaks=%d\n", leaks);
    return 0;
}
