#include "jit/emit/amx.h"

#include "jit/emit/llvm_state.h"
#include "jit/emit/micro_kernels.h"

namespace oj::emit {
namespace {

constexpr int kTiles = 8;
constexpr int kRowBytes = 4 * kAmxSide;

bool is_native(const Function& function, const MicroKernel& kernel) {
  return kernel.is_amx() && kernel.rate(function.target()) > 0;
}

/// Emits an instruction whose first operands are tile registers.
void instruction(Function& function, std::string_view name, std::initializer_list<int> tiles,
                 std::initializer_list<Val> others = {}) {
  llvm::IRBuilder<>& builder = function.state().builder;
  std::vector<llvm::Value*> operands;
  for (const int tile : tiles) operands.push_back(builder.getInt8(tile));
  for (const Val& other : others) operands.push_back(other.raw());
  builder.CreateIntrinsic(intrinsic_named(format("llvm.x86.{}", name)), {}, operands);
}

class NativeRegisters : public AmxRegisters {
 public:
  NativeRegisters(Function& function, const MicroKernel& kernel) : f_(function), kernel_(kernel) {}

  void zero(int tile) override { instruction(f_, "tilezero", {tile}); }
  void load(int tile, const Val& address, const Val& stride) override {
    instruction(f_, "tileloadd64", {tile}, {address, stride});
  }
  void store(int tile, const Val& address, const Val& stride) override {
    instruction(f_, "tilestored64", {tile}, {address, stride});
  }
  void add_products(int sums, int left, int right) override {
    instruction(f_, kernel_.name, {sums, left, right});
  }

 private:
  Function& f_;
  const MicroKernel& kernel_;
};

class PortableRegisters : public AmxRegisters {
 public:
  PortableRegisters(Function& function, const MicroKernel& kernel)
      : f_(function),
        kernel_(kernel),
        memory_(function.local_array(kernel.sum, kTiles * kAmxSide * kAmxSide)) {}

  void zero(int tile) override {
    for_each(
        [&](const Val& r) { row(tile, r).store(splat(f_.integer(kernel_.sum, 0), kAmxSide)); });
  }
  void load(int tile, const Val& address, const Val& stride) override {
    for_each([&](const Val& r) { row(tile, r).store(at(address, r * stride).load(kAmxSide)); });
  }
  void store(int tile, const Val& address, const Val& stride) override {
    for_each([&](const Val& r) { at(address, r * stride).store(row(tile, r).load(kAmxSide)); });
  }
  void add_products(int sums, int left, int right) override {
    for_each([&](const Val& r) {
      const Variable sum(row(sums, r).load(kAmxSide));
      for_each([&](const Val& k) {
        sum.set(emit::add_products(kernel_, sum.get(), splat((row(left, r) + k).load(), kAmxSide),
                                   row(right, k).load(kAmxSide)));
      });
      row(sums, r).store(sum.get());
    });
  }

 private:
  void for_each(FunctionRef<void(const Val&)> body) const {
    f_.loop(f_.index(0), f_.index(kAmxSide), 1, body);
  }
  Pointer row(int tile, const Val& r) const { return memory_ + (r + tile * kAmxSide) * kAmxSide; }
  Pointer at(const Val& address, const Val& bytes) const {
    return {(Pointer{address, DType::U8} + bytes).address, kernel_.sum};
  }

  Function& f_;
  const MicroKernel& kernel_;
  Pointer memory_;
};

}  // namespace

std::unique_ptr<AmxRegisters> AmxRegisters::of(Function& function, const MicroKernel& kernel) {
  if (is_native(function, kernel)) return std::make_unique<NativeRegisters>(function, kernel);
  return std::make_unique<PortableRegisters>(function, kernel);
}

void AmxRegisters::configured(Function& function, const MicroKernel& kernel,
                              FunctionRef<void()> body) {
  if (!is_native(function, kernel)) return body();
  // Byte 0 picks palette 1. The widths of the tiles start at byte 16, and their heights at 48.
  constexpr int kConfigBytes = 64;
  const Pointer config = function.local_array(DType::U8, kConfigBytes);
  config.store(splat(function.integer(DType::U8, 0), kConfigBytes));
  config.store(function.integer(DType::U8, 1));
  Pointer{(config + 16).address, DType::U16}.store(
      splat(function.integer(DType::U16, kRowBytes), kTiles));
  (config + 48).store(splat(function.integer(DType::U8, kAmxSide), kTiles));
  instruction(function, "ldtilecfg", {}, {config.address});
  body();
  // Otherwise the system would save 8 KB more whenever it switches from this thread.
  instruction(function, "tilerelease", {});
}

}  // namespace oj::emit
