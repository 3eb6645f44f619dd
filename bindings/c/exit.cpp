// A daemon thread may be loading or running a model while another calls `exit`, so the static
// objects of this library, among them LLVM's and ONNX's, are never destroyed. The linker sends
// their registrations here, and those of `atexit` too. Nothing in the library may rely on either.

extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
