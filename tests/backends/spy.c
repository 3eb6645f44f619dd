// An OpenCL layer that counts commands, fails on request, and can pose as NVIDIA's driver.
// Tests reach its variables through ctypes.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void* Handle;
typedef void Callback(const char*, const void*, size_t, void*);

int copies, waits, contexts, releases;
int64_t allocated;
int failure;  // 1: a wait fails. 2: the context's callback is called. 3: events report an error.

static void* real[256];
static void* own[256];
static Callback* callback;
static void* callback_argument;

#define REAL(slot, function) ((__typeof__(&function))real[slot])

static int answer(const void* bytes, size_t size, void* place, size_t* needed) {
  if (place) memcpy(place, bytes, size);
  if (needed) *needed = size;
  return 0;
}

static int device_info(Handle device, uint32_t query, size_t room, void* place, size_t* needed) {
  static const char kExtensions[] = "cl_khr_fp64 cl_nv_device_attribute_query";
  const uint32_t hopper = 9, units = 132;
  if (getenv("SPY_NVIDIA")) {
    if (query == 0x1030) return answer(kExtensions, sizeof kExtensions, place, needed);
    if (query == 0x4000) return answer(&hopper, sizeof hopper, place, needed);
    if (query == 0x1002) return answer(&units, sizeof units, place, needed);
  }
  return REAL(3, device_info)(device, query, room, place, needed);
}

static Handle create_context(const void* properties, uint32_t count, const Handle* devices,
                             Callback* function, void* argument, int* status) {
  ++contexts, callback = function, callback_argument = argument;
  return REAL(4, create_context)(properties, count, devices, function, argument, status);
}

static int release_context(Handle context) {
  ++releases;
  return REAL(7, release_context)(context);
}

static Handle create_buffer(Handle context, uint64_t flags, size_t size, void* host, int* status) {
  allocated += (int64_t)size;
  return REAL(14, create_buffer)(context, flags, size, host, status);
}

// SPY_NVIDIA is the outcome of the check of the tensor cores: 0, 1, or what does not compile.
static Handle take_source(Handle context, uint32_t count, const char** texts, const size_t* sizes,
                          int* status) {
  const char* outcome = getenv("SPY_NVIDIA");
  if (!outcome || !strstr(texts[0], "kernel void check("))
    return REAL(26, take_source)(context, count, texts, sizes, status);
  FILE* file = getenv("SPY_CHECK_FILE") ? fopen(getenv("SPY_CHECK_FILE"), "w") : NULL;
  if (file) fputs(texts[0], file), fclose(file);
  char source[200];
  snprintf(source, sizeof source,
           "kernel void check(global uchar* r, long o, long4 c, global long* f, global uchar* s)"
           "{ r[o + get_local_id(0)] = %s; }",
           outcome);
  const char* text = source;
  return REAL(26, take_source)(context, 1, &text, NULL, status);
}

static int event_info(Handle event, uint32_t query, size_t room, void* place, size_t* needed) {
  const int out_of_resources = -5;
  if (failure == 3) return answer(&out_of_resources, sizeof(int), place, needed);
  return REAL(42, event_info)(event, query, room, place, needed);
}

static int finish(Handle queue) {
  const int status = REAL(47, finish)(queue);
  ++waits;
  if (failure == 2) callback("lost", NULL, 0, callback_argument);
  return failure == 1 ? -36 : status;
}

#define COPY(name, slot)                                                                      \
  static int name(Handle queue, Handle buffer, uint32_t blocks, size_t offset, size_t size,   \
                  void* host, uint32_t count, const Handle* events, Handle* event) {          \
    ++copies, waits += blocks != 0;                                                           \
    return REAL(slot, name)(queue, buffer, blocks, offset, size, host, count, events, event); \
  }
COPY(read_buffer, 48)
COPY(write_buffer, 49)

#define COPY_ROWS(name, slot)                                                                    \
  static int name(Handle queue, Handle buffer, size_t blocks, Handle a, Handle b, Handle region, \
                  size_t c, size_t d, size_t e, size_t f, size_t g, size_t h, Handle i,          \
                  Handle j) {                                                                    \
    ++copies, waits += (slot) != 88;                                                             \
    return REAL(slot, name)(queue, buffer, blocks, a, b, region, c, d, e, f, g, h, i, j);        \
  }
COPY_ROWS(read_rows, 86)
COPY_ROWS(write_rows, 87)
COPY_ROWS(copy_rows, 88)

int clGetLayerInfo(uint32_t query, size_t room, void* place, size_t* needed) {
  const uint32_t version = 100;
  return query == 0x4240 ? answer(&version, sizeof version, place, needed) : -30;
}

int clInitLayer(uint32_t count, void** target, uint32_t* own_count, void*** table) {
  memcpy(real, target, count * sizeof(void*));
  memcpy(own, target, count * sizeof(void*));
  own[3] = device_info, own[4] = create_context, own[7] = release_context, own[14] = create_buffer;
  own[26] = take_source, own[42] = event_info, own[47] = finish;
  own[48] = read_buffer, own[49] = write_buffer;
  own[86] = read_rows, own[87] = write_rows, own[88] = copy_rows;
  *own_count = count, *table = own;
  return 0;
}
