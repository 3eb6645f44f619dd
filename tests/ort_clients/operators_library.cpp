// A library of custom operators, which gets the table from whoever registers it.
#define ORT_API_MANUAL_INIT
#include "keep_above.h"

extern "C" __attribute__((visibility("default"))) OrtStatus* RegisterCustomOps(
    OrtSessionOptions* options, const OrtApiBase* base) {
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  static const KeepAbove keep_above;
  static OrtCustomOpDomain* const domain = [] {
    Ort::CustomOpDomain made("org.example");
    made.Add(&keep_above);
    return made.release();
  }();
  return Ort::GetApi().AddCustomOpDomain(options, domain);
}
