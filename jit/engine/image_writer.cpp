#include "jit/engine/image_writer.h"

#include <llvm/Object/ELF.h>
#include <llvm/TargetParser/Host.h>

#include <array>

#include "jit/emit/llvm_state.h"

namespace oj {
namespace {

// Linkers for x86 put this section last, where it keeps nothing else out of reach.
constexpr const char* kWeightsSection = ".lrodata";

struct EntryPoint {
  const char* name;
  size_t parameters;  ///< Each is one word, as is the result.
  bool takes_tag;
};

constexpr auto kEntryPoints = std::to_array<EntryPoint>({
    {"run_main_graph", 1, true},
    {"omQueryEntryPoints", 1, true},
    {"omInputSignature", 1, true},
    {"omOutputSignature", 1, true},
    {"OMInstrumentInit", 0, false},
    {"OMInstrumentPoint", 3, false},
});

class ImageWriter {
 public:
  explicit ImageWriter(llvm::Module& module) : module_(module) {}

  llvm::Constant* add_image(const ImageContent& content, const std::vector<std::string>& symbols,
                            const std::vector<std::string>& suffixes) {
    std::vector<llvm::Constant*> names = map_to_vector(
        suffixes, [&](const auto& suffix) { return text("run_main_graph" + suffix); });
    names.push_back(llvm::Constant::getNullValue(builder_.getPtrTy()));
    const auto kernels = map_to_vector(
        symbols, [&](const auto& name) -> llvm::Constant* { return module_.getFunction(name); });
    const std::string manifest = serialize(content.manifest);
    return global(llvm::ConstantStruct::getAnon(
        {table(names), text(content.input_signature), text(content.output_signature),
         text(manifest), builder_.getInt64(manifest.size()), weights(), table(kernels),
         builder_.getInt64(content.manifest.instrumentation.is_numbered ? 1 : 0)}));
  }

  void add_entry_point(const EntryPoint& entry, const std::string& suffix, llvm::Constant* image) {
    llvm::Function* function = llvm::Function::Create(
        type_with(entry.parameters), llvm::Function::ExternalLinkage, entry.name + suffix, module_);
    builder_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", function));
    std::vector<llvm::Value*> arguments{image};
    for (llvm::Argument& argument : function->args()) arguments.push_back(&argument);
    llvm::CallInst* call =
        builder_.CreateCall(module_.getOrInsertFunction(format("{}{}", kRuntimePrefix, entry.name),
                                                        type_with(arguments.size())),
                            arguments);
    call->setTailCall();
    builder_.CreateRet(call);
  }

 private:
  llvm::FunctionType* type_with(size_t parameters) {
    llvm::Type* word = builder_.getPtrTy();
    return llvm::FunctionType::get(word, std::vector(parameters, word), /*isVarArg=*/false);
  }

  llvm::GlobalVariable* global(llvm::Constant* value) {
    return new llvm::GlobalVariable(module_, value->getType(), /*isConstant=*/true,
                                    llvm::GlobalValue::PrivateLinkage, value, "image");
  }

  llvm::Constant* text(const std::string& bytes) {
    return global(llvm::ConstantDataArray::getString(module_.getContext(), bytes));
  }

  llvm::Constant* table(const std::vector<llvm::Constant*>& addresses) {
    return global(llvm::ConstantArray::get(
        llvm::ArrayType::get(builder_.getPtrTy(), addresses.size()), addresses));
  }

  /// A byte that stands for them all.
  llvm::Constant* weights() {
    llvm::GlobalVariable* first = global(builder_.getInt8(0));
    first->setSection(kWeightsSection);
    first->setAlignment(llvm::Align(kAlignment));
    return first;
  }

  llvm::Module& module_;
  llvm::IRBuilder<> builder_{module_.getContext()};
};

template <class Elf>
void point_weights_past_end(std::string& object, int64_t bytes) {
  const auto file = llvm::cantFail(llvm::object::ELFFile<Elf>::create(object));
  for (const auto& section : llvm::cantFail(file.sections())) {
    if (llvm::cantFail(file.getSectionName(section)) != kWeightsSection) continue;
    auto& header = const_cast<typename Elf::Shdr&>(section);
    header.sh_offset = object.size();
    header.sh_size = bytes;
  }
}

}  // namespace

std::string library_triple(const std::string& triple) {
  const llvm::Triple parts(triple.empty() ? llvm::sys::getProcessTriple()
                                          : llvm::Triple::normalize(triple));
  const std::array architectures{llvm::Triple::x86_64, llvm::Triple::aarch64,
                                 llvm::Triple::systemz};
  const bool is_linux = parts.isOSLinux() || parts.getOS() == llvm::Triple::UnknownOS;
  if (!contains(architectures, parts.getArch()) || !is_linux || !parts.isOSBinFormatELF())
    unsupported("cannot compile for '{}', but only for Linux on x86_64, aarch64 and s390x", triple);
  return llvm::Triple::getArchTypeName(parts.getArch()).str() + "-unknown-linux-gnu";
}

void add_image(emit::Module& module, const ImageContent& content,
               const std::vector<std::string>& kernels) {
  std::vector<std::string> suffixes{""};
  if (!content.tag.empty()) suffixes.push_back("_" + content.tag);
  ImageWriter writer(module.state().module);
  llvm::Constant* image = writer.add_image(content, kernels, suffixes);
  for (const EntryPoint& entry : kEntryPoints) {
    for (const std::string& suffix : suffixes) {
      if (suffix.empty() || entry.takes_tag) writer.add_entry_point(entry, suffix, image);
    }
  }
}

std::string compile_before_weights(emit::Module& module, int64_t weight_bytes) {
  std::string object(module.compile().view());
  object.resize(round_up(std::ssize(object), kAlignment));
  if (weight_bytes == 0) return object;
  module.state().module.getDataLayout().isBigEndian()
      ? point_weights_past_end<llvm::object::ELF64BE>(object, weight_bytes)
      : point_weights_past_end<llvm::object::ELF64LE>(object, weight_bytes);
  return object;
}

}  // namespace oj
