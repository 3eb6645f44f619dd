#ifndef ONNXJIT_OM_COMPILER_MACROS_H
#define ONNXJIT_OM_COMPILER_MACROS_H

#define OM_EXTERNAL_VISIBILITY __attribute__((visibility("default")))

#endif
