/* Runs a library on tensors from standard input, and writes its outputs to a file in the same form:
 * their number, and for each its type, rank, sizes and elements. Numbers are this machine's. */
#include <dlfcn.h>
#include <stdio.h>

#include "OnnxMlirRuntime.h"

#define FIND(name) ((__typeof__(&(name)))dlsym(library, #name))

enum { kMost = 64 };

OMTensorList* run_main_graph(OMTensorList*);

static void* library;

static int64_t get(void) {
  int64_t number = 0;
  return fread(&number, sizeof number, 1, stdin) == 1 ? number : 0;
}

static void put(int64_t number, FILE* file) { fwrite(&number, sizeof number, 1, file); }

static OMTensor* get_tensor(void) {
  const OM_DATA_TYPE type = (OM_DATA_TYPE)get();
  const int64_t rank = get();
  int64_t shape[kMost];
  for (int64_t axis = 0; axis < rank; ++axis) shape[axis] = get();
  OMTensor* tensor = FIND(omTensorCreateEmpty)(shape, rank, type);
  const size_t bytes = FIND(omTensorGetBufferSize)(tensor);
  return fread(FIND(omTensorGetDataPtr)(tensor), 1, bytes, stdin) == bytes ? tensor : NULL;
}

static void put_tensor(const OMTensor* tensor, FILE* file) {
  const int64_t rank = FIND(omTensorGetRank)(tensor);
  put(FIND(omTensorGetDataType)(tensor), file);
  put(rank, file);
  fwrite(FIND(omTensorGetShape)(tensor), sizeof(int64_t), rank, file);
  fwrite(FIND(omTensorGetDataPtr)(tensor), 1, FIND(omTensorGetBufferSize)(tensor), file);
}

int main(int argc, char** argv) {
  if (argc != 3 || (library = dlopen(argv[1], RTLD_NOW)) == NULL) return 255;
  OMTensor* inputs[kMost];
  const int64_t count = get();
  for (int64_t i = 0; i < count; ++i) inputs[i] = get_tensor();
  const OMTensorList* outputs = FIND(run_main_graph)(FIND(omTensorListCreate)(inputs, count));
  if (outputs == NULL) return errno;
  FILE* file = fopen(argv[2], "w");
  put(FIND(omTensorListGetSize)(outputs), file);
  for (int64_t i = 0; i < FIND(omTensorListGetSize)(outputs); ++i)
    put_tensor(FIND(omTensorListGetOmtByIndex)(outputs, i), file);
  return fclose(file);
}
