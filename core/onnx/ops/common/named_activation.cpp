#include "core/onnx/ops/common/named_activation.h"

#include <cctype>
#include <cmath>

#include "core/onnx/ops/common/activations.h"

namespace oj {
namespace {

using X = const Expr&;

// clang-format off
constexpr auto kActivations = std::to_array<NamedActivation>({
    {"affine",             [](X x, double a, double b) { return a * x + b; }, 2, {1, 0}},
    {"celu",               [](X x, double a, double) { return select(x > 0, x, elu(x / a, a)); }, 1, {1}},
    {"clip",               [](X x, double a, double b) { return clamp(x, a, b); }, 2, {-INFINITY, INFINITY}},
    {"elu",                [](X x, double a, double) { return elu(x, a); }, 1, {1}},
    {"hardsigmoid",        [](X x, double a, double b) { return hard_sigmoid(x, a, b); }, 2, {0.2, 0.5}},
    {"hardswish",          [](X x, double, double) { return hard_swish(x); }},
    {"leakyrelu",          [](X x, double a, double) { return leaky_relu(x, a); }, 1, {0.01}},
    {"parametricsoftplus", [](X x, double a, double b) { return a * softplus(b * x); }, 2, {1, 1}},
    {"relu",               [](X x, double, double) { return relu(x); }},
    {"scaledtanh",         [](X x, double a, double b) { return a * tanh(b * x); }, 2, {1, 1}},
    {"selu",               [](X x, double a, double b) { return b * elu(x, a); }, 2, {1.6732632, 1.0507010}},
    {"sigmoid",            [](X x, double, double) { return sigmoid(x); }},
    {"softplus",           [](X x, double, double) { return softplus(x); }},
    {"softsign",           [](X x, double, double) { return softsign(x); }},
    {"tanh",               [](X x, double, double) { return tanh(x); }},
    {"thresholdedrelu",    [](X x, double a, double) { return thresholded_relu(x, a); }, 1, {1}},
});
// clang-format on

}  // namespace

NamedActivation NamedActivation::find(std::string_view name) {
  const auto is_same_letter = [](unsigned char a, char b) { return std::tolower(a) == b; };
  for (const NamedActivation& activation : kActivations) {
    if (std::ranges::equal(name, activation.name, is_same_letter)) return activation;
  }
  unsupported("the activation function '{}' is not supported", name);
}

}  // namespace oj
