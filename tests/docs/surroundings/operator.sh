# Compiles the example as a part of an operator family's file.
cat >family.cpp <<'END'
#include "core/onnx/build/node.h"
namespace oj {
# EXAMPLE
}
END
c++ -std=c++20 -fsyntax-only -I "$CHECKOUT" family.cpp
