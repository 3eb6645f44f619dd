/* What the jar onnxjit-onnxruntime has in the place of ONNX Runtime's library. The classes of
 * ai.onnxruntime unpack and load it alone, just before their JNI library. So it has onnxjit's jar
 * unpack the rest, and loads that under the names that the JNI library may ask for. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <jni.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Up to this release, the library's name had its whole version. */
enum { kLastFullyNamedMinor = 18, kMostPatches = 4 };

/* Opening a loaded library under another name makes the linker know it by that too. This library
 * lies in a folder of its own, which is on its search path. */
static void add_old_names(const char* library) {
  Dl_info self;
  if (dladdr((void*)JNI_OnLoad, &self) == 0 || strrchr(self.dli_fname, '/') == NULL) return;
  const int folder = (int)(strrchr(self.dli_fname, '/') + 1 - self.dli_fname);
  for (int release = 0; release < (kLastFullyNamedMinor + 1) * kMostPatches; ++release) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*slibonnxruntime.so.1.%d.%d", folder, self.dli_fname,
             release / kMostPatches, release % kMostPatches);
    if (symlink(library, path) != 0) return;
    dlopen(path + folder, RTLD_NOW);
    unlink(path);
  }
}

/* An exception that is left pending fails the load. */
JNIEXPORT jint JNI_OnLoad(JavaVM* machine, void* reserved) {
  (void)reserved;
  JNIEnv* env = NULL;
  if ((*machine)->GetEnv(machine, (void**)&env, JNI_VERSION_1_8) != JNI_OK) return JNI_ERR;
  jclass loader = (*env)->FindClass(env, "org/onnxjit/NativeLibrary");
  if (loader == NULL) return JNI_VERSION_1_8;
  jmethodID unpack =
      (*env)->GetStaticMethodID(env, loader, "onnxRuntimePath", "()Ljava/lang/String;");
  jstring path = unpack != NULL ? (*env)->CallStaticObjectMethod(env, loader, unpack) : NULL;
  if ((*env)->ExceptionCheck(env)) return JNI_VERSION_1_8;
  const char* library = (*env)->GetStringUTFChars(env, path, NULL);
  if (library == NULL) return JNI_VERSION_1_8;

  if (dlopen(library, RTLD_NOW) != NULL) {
    add_old_names(library);
  } else {
    const char* reason = dlerror();
    char message[PATH_MAX];
    snprintf(message, sizeof message, "%s", reason);
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/UnsatisfiedLinkError"), message);
  }
  (*env)->ReleaseStringUTFChars(env, path, library);
  return JNI_VERSION_1_8;
}
