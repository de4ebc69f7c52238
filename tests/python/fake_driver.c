/* Stands in for libcuda.so.1, so that the timing of kernels and the choice of their code are tested
 * where there is no GPU.
 * It runs nothing. A launch takes a quarter of a millisecond for each block, on a clock of its own,
 * and an event is not ready until it has been asked for twice or its stream has been waited for. */
#include <stdlib.h>
#include <string.h>

enum { not_ready = 600 };

typedef struct {
  double milliseconds;
  int waits;
  int queries;
} Event;

static double gpu_clock;
static int waits;
int events_made, events_alive, is_capturing, modules_loaded;
const char* launched_ptx;

#define SUCCEEDS(name) \
  int name() { return 0; }
#define GIVES(name, value) \
  int name(int* result) {  \
    *result = (value);     \
    return 0;              \
  }
#define OPENS(name)         \
  int name(void** result) { \
    *result = malloc(1);    \
    return 0;               \
  }
#define ALLOCATES(name)                                    \
  int name(void** result, size_t size) {                   \
    *result = aligned_alloc(256, size + 256 - size % 256); \
    return 0;                                              \
  }

/* clang-format off */
SUCCEEDS(cuInit) SUCCEEDS(cuGetErrorName) SUCCEEDS(cuGetErrorString) SUCCEEDS(cuDeviceGetName)
SUCCEEDS(cuCtxGetCurrent) SUCCEEDS(cuCtxPushCurrent_v2) SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemFreeHost) SUCCEEDS(cuMemcpyAsync)
SUCCEEDS(cuMemcpyHtoDAsync_v2) SUCCEEDS(cuMemsetD8Async) SUCCEEDS(cuStreamQuery)
SUCCEEDS(cuModuleUnload) SUCCEEDS(cuFuncSetAttribute)
GIVES(cuDriverGetVersion, 12080) GIVES(cuDeviceGetCount, 1) GIVES(cuDeviceGet, 0)
GIVES(cuDeviceTotalMem_v2, 1 << 30) GIVES(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6)
OPENS(cuDevicePrimaryCtxRetain) OPENS(cuStreamCreate)
ALLOCATES(cuMemAlloc_v2) ALLOCATES(cuMemHostAlloc)

int cuDeviceGetAttribute(int* value, int which) {
  *value = which == 75 ? 9 : which == 76 ? 0 : which == 39 ? 2048 : 132;
  return 0;
}
/* clang-format on */

/* Modules and functions are their PTX. */
int cuModuleLoadDataEx(char** module, const char* ptx) {
  *module = strdup(ptx);
  ++modules_loaded;
  return 0;
}

int cuModuleGetFunction(char** function, char* module) {
  *function = module;
  return 0;
}

int cuFuncGetAttribute(int* value, int which) {
  *value = which == 4 ? 40 : which == 3 ? 24 : 0;
  return 0;
}

int cuLaunchKernel(void* function, unsigned x, unsigned y, unsigned z) {
  launched_ptx = function;
  gpu_clock += 0.25 * x * y * z;
  return 0;
}

int cuStreamSynchronize(void* stream) {
  ++waits;
  return 0;
}

int cuCtxSynchronize(void) { return cuStreamSynchronize(NULL); }

int cuStreamIsCapturing(void* stream, int* state) {
  *state = is_capturing;
  return 0;
}

int cuEventCreate(Event** event) {
  *event = calloc(1, sizeof **event);
  ++events_made;
  ++events_alive;
  return 0;
}

int cuEventDestroy_v2(Event* event) {
  free(event);
  --events_alive;
  return 0;
}

int cuEventRecord(Event* event) {
  *event = (Event){gpu_clock, waits, 0};
  return 0;
}

int cuEventQuery(Event* event) {
  return event->waits < waits || ++event->queries > 2 ? 0 : not_ready;
}

int cuEventElapsedTime(float* milliseconds, const Event* start, Event* end) {
  *milliseconds = (float)(end->milliseconds - start->milliseconds);
  return cuEventQuery(end);
}
