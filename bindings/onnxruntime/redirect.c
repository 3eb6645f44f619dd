/* An auditor for the dynamic linker, as in rtld-audit(7). With it in LD_AUDIT, a program gets our
 * library wherever it asks for ONNX Runtime's: as a dependency or by dlopen, under any path. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

static char our_library[PATH_MAX];
static char runtime[PATH_MAX];

static const char* file_name(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash != NULL ? slash + 1 : path;
}

static bool is_onnx_runtime(const char* path) {
  static const char prefix[] = "libonnxruntime.so";
  return strncmp(file_name(path), prefix, sizeof prefix - 1) == 0;
}

/* Looks `name` up in an object's GNU hash table, since dlsym is not safe this early. */
static bool defines(const struct link_map* object, const char* name) {
  const uint32_t* table = NULL;
  const ElfW(Sym)* symbols = NULL;
  const char* names = NULL;
  for (const ElfW(Dyn)* entry = object->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    /* The linker has relocated these, unless the object's are read-only. */
    const ElfW(Addr) stated = entry->d_un.d_ptr;
    const void* address = (const void*)(stated < object->l_addr ? stated + object->l_addr : stated);
    if (entry->d_tag == DT_GNU_HASH) table = address;
    if (entry->d_tag == DT_SYMTAB) symbols = address;
    if (entry->d_tag == DT_STRTAB) names = address;
  }
  if (table == NULL || symbols == NULL || names == NULL || table[0] == 0) return false;

  uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; ++letter)
    hash = hash * 33 + (unsigned char)*letter;
  const uint32_t* buckets = (const uint32_t*)((const ElfW(Addr)*)(table + 4) + table[2]);
  const uint32_t* chains = buckets + table[0];
  for (uint32_t i = buckets[hash % table[0]]; i != 0 && i >= table[1]; ++i) {
    if (strcmp(names + symbols[i].st_name, name) == 0) return symbols[i].st_shndx != SHN_UNDEF;
    if ((chains[i - table[1]] & 1) != 0) break;
  }
  return false;
}

EXPORTED unsigned la_version(unsigned version) {
  Dl_info self;
  if (dladdr(our_library, &self) == 0) return 0;
  const int folder = (int)(file_name(self.dli_fname) - self.dli_fname);
  snprintf(our_library, sizeof our_library, "%.*slibonnxruntime.so.1", folder, self.dli_fname);
  snprintf(runtime, sizeof runtime, "%.*s../libonnxjit.so", folder, self.dli_fname);
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* A bare name is left for the search, which asks again with each path. That way the object keeps
 * the name by which its dependents look for their symbol versions. But it also takes that path for
 * its origin, and so needs help to find libonnxjit.so. */
EXPORTED char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  if (is_onnx_runtime(name) && strchr(name, '/') != NULL) return our_library;
  const struct link_map* asker = (const struct link_map*)*cookie;
  if (flag == LA_SER_ORIG && strcmp(name, "libonnxjit.so") == 0 && is_onnx_runtime(asker->l_name))
    return runtime;
  return (char*)name;
}

EXPORTED unsigned la_objopen(struct link_map* object, Lmid_t space, uintptr_t* cookie) {
  (void)space;
  (void)cookie;
  if (defines(object, "PyInit_onnxruntime_pybind11_state") ||
      (defines(object, "OrtGetApiBase") && !defines(object, "onnxjit_add_ort_operators"))) {
    fprintf(stderr, "onnxjit: warning: ONNX Runtime itself is loaded, in %s\n",
            *object->l_name != '\0' ? object->l_name : "the program");
  }
  return 0;
}
