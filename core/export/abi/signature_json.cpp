#include "core/export/abi/signature_json.h"

namespace oj {
namespace {

std::string quoted(std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
  constexpr std::string_view kEscapes = "\"\\bfnrt";
  std::string json = "\"";
  for (const char c : text) {
    if (const size_t special = kSpecial.find(c); special != std::string_view::npos) {
      json += {'\\', kEscapes[special]};
    } else if (static_cast<unsigned char>(c) < ' ') {
      json += format("\\u{:04x}", static_cast<int>(c));
    } else {
      json += c;
    }
  }
  return json + '"';
}

std::string entries(const std::vector<Port>& ports, std::string_view role) {
  size_t position = 0;
  return join(ports, " , ", [&](const Port& port) {
    const std::string fallback = format("{}_{}", role, position++);
    const std::string dims = join(port.shape.value_or(std::vector<PortDim>()), " , ",
                                  [](const PortDim& dim) { return dim.size; });
    const std::string entry =
        format("   {{ \"type\" : \"{}\" , \"dims\" : [{}] , \"name\" : {} }}\n",
               signature_type(port.dtype), dims, quoted(port.name.empty() ? fallback : port.name));
    return port.kind == Datum::Kind::Sequence ? format("   {{\"seq\" : {} }}\n", entry) : entry;
  });
}

}  // namespace

std::string signature_type(DType dtype) {
  if (dtype == DType::Bool) return "i1";
  if (dtype == DType::Undefined) return "none";
  std::string name = to_string(dtype);
  for (const std::string_view word : {"float", "int"}) {
    if (const size_t place = name.find(word); place != std::string::npos)
      name.erase(place + 1, word.size() - 1);
  }
  return name;
}

std::string input_signature_json(const Signature& signature) {
  return "[ " + entries(signature.inputs, "input") + "\n]";
}

std::string output_signature_json(const Signature& signature) {
  return "[" + entries(signature.outputs, "output") + "\n]";
}

}  // namespace oj
