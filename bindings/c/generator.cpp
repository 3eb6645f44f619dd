#include "core/generation/generator.h"

#include <random>

#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"
#include "bindings/c/run.h"

using namespace oj;
using namespace oj::c;

struct oj_generator {
  std::shared_ptr<const oj_session> session;
  Generator generator;
};

namespace {

std::shared_ptr<Batcher> batcher_of(const oj_session& session) {
  const std::scoped_lock lock(session.making_batcher);
  if (!session.batcher) session.batcher = std::make_shared<Batcher>(session.session);
  return session.batcher;
}

Tokens tokens_in(const int32_t* tokens, size_t count, const char* name) {
  const std::span<const int32_t> given = required(tokens, count, name);
  return {given.begin(), given.end()};
}

Generation generation_of(const oj_generation& given) {
  if (given.struct_size != sizeof given) {
    invalid_input("struct_size must be sizeof(oj_generation), {} in this library, but is {}",
                  sizeof given, given.struct_size);
  }
  const auto fresh_seed = [] { return mix(std::random_device()(), std::random_device()()); };
  return {
      .sampling = {.temperature = given.temperature,
                   .top_k = given.top_k,
                   .top_p = given.top_p == 0 ? 1 : given.top_p,
                   .seed = given.is_seeded || given.temperature == 0 ? given.seed : fresh_seed()},
      .max_tokens = given.max_tokens,
      .stop_tokens = tokens_in(given.stop_tokens, given.stop_token_count, "stop_tokens"),
      .context_length = given.context_length,
      .speculates = !given.no_speculation};
}

StopConditions conditions_of(const oj_run_options* given) {
  const oj_run_options options = in_current_layout(given);
  return StopRequest{options.cancel_token, options.timeout_seconds, options.interrupted,
                     options.context}
      .conditions();
}

}  // namespace

oj_status* oj_generator_create(const oj_session* session, oj_generator** generator) {
  return create(generator, [&] {
    ++required(session, "session")->holders;
    const std::shared_ptr<const oj_session> held(session, std::mem_fn(&oj_session::release));
    return new oj_generator{held, Generator(batcher_of(*session))};
  });
}

oj_status* oj_generator_copy(const oj_generator* generator, oj_generator** copy) {
  return create(copy, [&] { return new oj_generator(*required(generator, "generator")); });
}

void oj_generator_free(oj_generator* generator) { delete generator; }

oj_status* oj_generator_start(oj_generator* generator, const int32_t* prompt, size_t count,
                              const oj_generation* generation) {
  return guarded([&] {
    required(generator, "generator")
        ->generator.start(tokens_in(prompt, count, "prompt"),
                          generation != nullptr ? generation_of(*generation) : Generation());
  });
}

oj_status* oj_generator_next(oj_generator* generator, const oj_run_options* options,
                             int32_t* token) {
  return guarded([&] {
    *required(token, "token") = -1;
    *token = required(generator, "generator")->generator.next(conditions_of(options)).value_or(-1);
  });
}

oj_status* oj_generator_rewind(oj_generator* generator, size_t length) {
  return guarded([&] { required(generator, "generator")->generator.rewind(length); });
}

oj_status* oj_generator_tokens(const oj_generator* generator, oj_value** tokens) {
  return create(tokens, [&] {
    return new_value(Tensor::vector(required(generator, "generator")->generator.tokens()));
  });
}

oj_status* oj_generator_logits(oj_generator* generator, const int32_t* tokens, size_t count,
                               int64_t positions, const oj_run_options* options,
                               oj_value** logits) {
  return create(logits, [&] {
    return new_value(required(generator, "generator")
                         ->generator.logits(tokens_in(tokens, count, "tokens"), positions,
                                            conditions_of(options)));
  });
}

oj_status* oj_generator_stats(const oj_generator* generator, oj_generation_stats** stats) {
  return create(stats, [&] {
    const GenerationStats own = required(generator, "generator")->generator.stats();
    return new oj_generation_stats{.finish = static_cast<oj_finish>(own.finish),
                                   .prompt_tokens = own.prompt_tokens,
                                   .reused_tokens = own.reused_tokens,
                                   .generated_tokens = own.generated_tokens,
                                   .drafted_tokens = own.drafted_tokens,
                                   .accepted_tokens = own.accepted_tokens,
                                   .steps = own.steps,
                                   .largest_batch = own.largest_batch,
                                   .prompt_seconds = own.prompt_seconds,
                                   .decode_seconds = own.decode_seconds};
  });
}

void oj_generation_stats_free(oj_generation_stats* stats) { delete stats; }
