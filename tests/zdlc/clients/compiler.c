/* Compiles model.onnx from its file and from memory, as C or as C++. */
#include <OnnxMlirCompiler.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
using namespace onnx_mlir;
#endif

static char* output;
static char* error;

static void show(char* text) {
  puts(text != NULL ? text : "NULL");
  free(text);
}

static void show_result(int64_t status) {
  printf("%d %d ", status == CompilerSuccess, output == NULL || error == NULL);
  show(status == CompilerSuccess ? output : error);
}

int main(void) {
  static char content[4096];
  FILE* file = fopen("model.onnx", "rb");
  const int64_t size = (int64_t)fread(content, 1, sizeof content, file);
  fclose(file);
  show(omCompileModelTag("-O3 --tag=mine"));
  show(omCompileOutputFileName("model.onnx", "--EmitJNI"));
  show_result(omCompileFromFile("model.onnx", "-O3 --tag=a -o \"from file\"", &output, &error));
  show_result(omCompileFromArray(content, size, "array", EmitLib, &output, &error));
  show_result(omCompileFromFile("absent.onnx", "", &output, &error));
  return 0;
}
