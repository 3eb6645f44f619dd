#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"
#include "core/cache/upkeep.h"
#include "core/session/loader.h"

using namespace oj;
using namespace oj::c;

namespace {

CacheSettings settings_of(const oj_options* options) {
  return cache_settings(options ? options->options : Options::defaults());
}

}  // namespace

oj_status* oj_cache_folder(const oj_options* options, oj_value** path) {
  return create(path, [&] {
    return new_value(Tensor::scalar(CacheFolder(settings_of(options)).path().string()));
  });
}

oj_status* oj_cache_list(const oj_options* options, oj_cache_visitor visit, void* context) {
  return guarded([&] {
    required(visit, "visit");
    for (const CacheListing& listing : list_cache(CacheFolder(settings_of(options)))) {
      const oj_cache_item item{.path = listing.path.c_str(),
                               .kind = listing.kind.c_str(),
                               .model = listing.model.c_str(),
                               .cpu = listing.cpu.c_str(),
                               .bytes = listing.bytes,
                               .last_used = listing.last_used};
      visit(context, &item);
    }
  });
}

oj_status* oj_cache_prune(const oj_options* options) {
  return guarded([&] {
    const CacheSettings settings = settings_of(options);
    prune_cache(CacheFolder(settings), settings.capacity);
  });
}
