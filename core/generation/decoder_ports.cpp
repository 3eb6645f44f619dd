#include "core/generation/decoder_ports.h"

#include <array>

#include "core/base/error.h"

namespace oj {
namespace {

using enum DecoderPorts::Role;

struct KnownInput {
  std::string_view name;
  DecoderPorts::Role role;
};

constexpr auto kKnownInputs = std::to_array<KnownInput>({
    {"input_ids", Ids},
    {"attention_mask", Mask},
    {"position_ids", Positions},
    {"cache_position", Positions},
    {"token_type_ids", Zeros},
    {"use_cache_branch", HasPast},
    {"num_logits_to_keep", KeptLogits},
    {"past_sequence_length", PastLength},
});

std::optional<size_t> position_of(const std::vector<Port>& ports, std::string_view name) {
  const auto port = std::ranges::find(ports, name, &Port::name);
  return port == ports.end() ? std::nullopt : std::optional<size_t>(port - ports.begin());
}

/// "past_key_values.0.key" is fed from "present.0.key", and "past_conv.0" from "present_conv.0".
std::optional<size_t> output_that_feeds(const std::string& input,
                                        const std::vector<Port>& outputs) {
  const auto grows = std::ranges::find(outputs, input, &Port::extends);
  if (grows != outputs.end()) return grows - outputs.begin();
  for (const std::string_view past : {"past_key_values", "past"}) {
    const size_t place = input.find(past);
    if (place == std::string::npos) continue;
    const std::string name = std::string(input).replace(place, past.size(), "present");
    if (const std::optional<size_t> output = position_of(outputs, name)) return output;
  }
  return std::nullopt;
}

bool sounds_like_length(const PortDim& dim) {
  const auto has = [&](const char* part) { return dim.name.find(part) != std::string::npos; };
  return has("seq") || has("len") || has("past");
}

/// The first dynamic axis is the batch. Any other is the length, or else has its output's size.
CachePort describe_cache(const Signature& signature, size_t input, size_t output) {
  const Port& past = signature.inputs[input];
  const Port& present = signature.outputs[output];
  const std::vector<PortDim> dims = past.shape.value_or(std::vector<PortDim>());
  CachePort cache{input, output, {}, {}, present.extends == past.name};
  bool has_batch = false;
  Extents shape;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const bool is_known = present.shape && present.shape->size() == dims.size();
    int64_t& size = shape.emplace_back(dims[axis].size);
    if (size >= 0) continue;
    if (!sounds_like_length(dims[axis])) {
      const bool is_batch = axis < 2 && !has_batch && (axis == 0 || dims.front().size != 1);
      size = is_batch ? 1 : is_known ? (*present.shape)[axis].size : -1;
      has_batch |= is_batch;
      cache.has_batch_first |= axis == 0;
    }
    if (size >= 0) continue;
    if (std::exchange(cache.length_axis, axis)) {
      unsupported(
          "the size of input '{}' ({}) is unknown: fix its dims that do not grow with --dim",
          past.name, describe_type(past));
    }
    size = 0;
  }
  cache.initial = Tensor::zeros(past.dtype, shape);
  return cache;
}

}  // namespace

DecoderPorts::DecoderPorts(const Signature& signature) {
  const std::optional<size_t> tokens = position_of(signature.inputs, "input_ids");
  const std::optional<size_t> scores = position_of(signature.outputs, "logits");
  if (!tokens || !scores) {
    unsupported("generating text needs a model with {}",
                tokens ? "the output 'logits'" : "the input 'input_ids'");
  }
  logits = *scores;
  if (const auto& shape = signature.outputs[logits].shape; shape && !shape->empty())
    vocabulary = shape->back().size;

  for (size_t index = 0; index < signature.inputs.size(); ++index) {
    const Port& port = signature.inputs[index];
    const auto* known = std::ranges::find(kKnownInputs, port.name, &KnownInput::name);
    const std::optional<size_t> output = output_that_feeds(port.name, signature.outputs);
    const bool is_tensor = port.kind == Datum::Kind::Tensor && port.shape;
    if (is_tensor && known != kKnownInputs.end()) {
      inputs.push_back({index, known->role});
    } else if (is_tensor && output) {
      caches.push_back(describe_cache(signature, index, *output));
    } else if (!port.optional) {
      unsupported("cannot generate text: there is nothing to feed the input '{}' ({}) with",
                  port.name, describe_type(port));
    }
  }
  const std::vector<PortDim> dims =
      signature.inputs[*tokens].shape.value_or(std::vector<PortDim>());
  if (dims.size() != 2 || dims[1].size >= 0) {
    unsupported("the input 'input_ids' must be [batch, length] with a dynamic length, but is {}",
                describe_type(signature.inputs[*tokens]));
  }
  takes_batches = dims[0].size < 0 && has(Mask) && !has(PastLength) && !caches.empty() &&
                  std::ranges::all_of(caches, &CachePort::has_batch_first);
}

bool DecoderPorts::has(Role role) const {
  return std::ranges::find(inputs, role, &Input::role) != inputs.end();
}

}  // namespace oj
