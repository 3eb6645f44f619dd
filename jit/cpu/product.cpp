// Matrix products and convolutions. A block of rows is multiplied by one panel of columns after
// another. A task is one register tile of that, so that many cores can share a small product, while
// a run of tasks still goes block by block. For each block, a table holds where every row starts
// for every tap, so that strides, dilations, padding and any number of spatial axes cost nothing in
// the inner loop. For int16 and for AMX, the table points to a packed copy of the block.
#include "core/ir/product.h"

#include <set>

#include "jit/cpu/generators.h"
#include "jit/cpu/packed_rows.h"
#include "jit/cpu/register_tile.h"
#include "jit/emit/amx.h"
#include "jit/emit/storage.h"

namespace oj {
namespace {

// The most terms that are added one after another. A longer sum adds up such runs, for accuracy.
constexpr int64_t kLongestRun = 1024;

// A narrower last panel is worth compiling tiles for if it saves one column in this many.
constexpr int64_t kLeastSavedShare = 50;

/// A bound on `size` that holds for all values of the loop variables.
Dim fixed_bound(const Dim& size) {
  if (size.variables().empty()) return size;
  const Atom* const atom = size.atom();
  return atom != nullptr && atom->kind == Atom::Kind::Min
             ? min(fixed_bound(atom->a), fixed_bound(atom->b))
             : size.range().high;
}

class ProductGenerator {
 public:
  ProductGenerator(const Compute& stage, const Product& product)
      : plan_(*product.sum->plan),
        dtype_(product.sum.dtype()),
        left_type_(product.left_storage()),
        right_type_(plan_.right),
        group_(plan_.micro_kernel->group),
        width_(plan_.panel_width),
        tile_(plan_.tile),
        passes_(plan_.passes),
        column_(product.column),
        row_(Dim::variable(oj::product(extents_of(product.rows)))),
        taps_(product.taps),
        depth_(product.depth.extent()),
        left_(product.left_load()),
        padding_(product.left_padding()),
        panel_start_(product.right),
        sum_(product.sum) {
    const Dim panels = ceil_div(column_.extent(), width_);
    // Products of a batch that have the same left operand are like further panels.
    for (const Dim& axis : product.batch)
      (product.left.depends_on(axis) ? batch_ : columns_).push_back(axis);
    panel_ = columns_.emplace_back(Dim::variable(panels));
    tiles_ = ceil_div(row_.extent(), tile_.rows);
    block_ = Dim::variable(ceil_div(tiles_, plan_.block_tiles));
    most_tiles_ = std::min(plan_.block_tiles, tiles_.range().high);

    // The row axes are merged into one. For a dense tensor its index simplifies to a constant
    // stride.
    Substitution by_row(split_position(row_, product.rows));
    stores_ = stage.rewritten(by_row).stores;
    sum_ = by_row(product.sum);
    left_ = substitute(by_row(product.left_load()), {{product.depth, cut_depth()}});
    DimMap<Dim> corner{{column_, panel_ * width_}, {product.depth, 0}};
    for (const Dim& tap : product.taps) corner.emplace(tap, 0);
    panel_start_ = substitute(product.right_load(), corner);
    if (const std::optional<Expr> scale = product.right_scale())
      scales_start_ = substitute(*scale, corner);
    if (plan_.packs_rows()) packed_.emplace(plan_, fixed_bound(depth_));
    epilogue_accesses_ = find_accesses();
  }

  Dim tasks() const { return product(extents_of(batch_)) * tiles_ * column_tasks(); }

  /// A thread packs a block's rows again each time that it comes back to it.
  Dim grain() const { return min(tiles_, plan_.block_tiles) * (packed_ ? column_tasks() : 1); }

  Dim scratch_bytes() const {
    return padding_offset() + (mask_of(left_).is(1) ? 0 : depth_) * byte_size(left_type_) +
           kAlignment;
  }

  void emit(Translator& code, const Val& begin, const Val& end, const Val& scratch) const {
    emit::Function& f = code.function();
    const Pointer bytes{scratch, DType::U8};
    const Memory memory{{scratch, dtype_},
                        {(bytes + sums_bytes()).address, DType::Undefined},
                        bytes + code(packed_offset() + (packed_ ? packed_->first_offset() : 0)),
                        {(bytes + code(padding_offset())).address, left_type_}};
    if (!mask_of(left_).is(1)) {
      const int lanes = f.target().lanes(left_type_);
      const Val padding = splat(to_storage(code(padding_), left_type_), lanes);
      f.loop(f.index(0), code(depth_), lanes,
             [&](const Val& k) { (memory.padding + k).store(padding); });
    }
    const Val columns = code(max(column_tasks(), 1));
    const Val tiles = code(max(tiles_, 1));
    const Val blocks = code(max(block_.extent(), 1));
    // Counted through the whole batch.
    const auto block_of = [&](const Val& task) {
      return divide_indices((divide_indices(task, columns) + 1) * blocks - 1, tiles);
    };
    const auto emit_tasks = [&](const Val& block) {
      code.bind_all(concatenated(batch_, {block_}), block, [&] {
        const Dim first_tile_of_batch = flatten(batch_, extents_of(batch_)) * tiles_;
        const Val origin = code(first_tile_of_batch + first_tile(block_)) * columns;
        emit_block(code, memory, max(begin - origin, 0),
                   min(end - origin, code(block_size()) * columns));
      });
    };
    emit::AmxRegisters::configured(f, *plan_.micro_kernel, [&] {
      f.loop(block_of(begin), block_of(end - 1) + 1, 1, emit_tasks);
    });
  }

 private:
  struct Memory {
    Pointer sums;
    Pointer table;
    Pointer packed;
    Pointer padding;
  };

  /// Some of the current block's tiles.
  struct Tiles {
    Val begin;
    Val end;
  };

  /// One tile of the current block.
  struct Tile {
    Val index;
    Val first_row;
    Val rows;
  };

  /// The operands of one tile in one pass.
  struct Pass {
    Dim taps;
    Pointer table;
    Pointer panel;
    Pointer sums;
    Val number;
    Pointer upcoming;
    Val upcoming_step;
  };

  /// Runs some tasks of the current block, which are numbered from its first.
  void emit_block(Translator& code, const Memory& memory, const Val& begin, const Val& end) const {
    emit::Function& f = code.function();
    const Val size = code(max(block_size(), 1));
    const Val first_column = divide_indices(begin, size);
    const Val columns_end = divide_indices(end - 1, size) + 1;
    const auto tiles_of = [&](const Val& column) {
      return Tiles{max(begin - column * size, 0), min(end - column * size, size)};
    };
    const Val has_one_column = equal(first_column + 1, columns_end);
    const Tiles first = tiles_of(first_column);
    fill_table(code, memory, {select(has_one_column, first.begin, f.index(0)), first.end});
    f.loop(first_column, columns_end, 1, [&](const Val& column) {
      code.bind_all(columns_, column, [&] {
        const Tiles tiles = tiles_of(column);
        f.loop(f.index(0), f.index(passes_), 1,
               [&](const Val& pass) { multiply_block(code, memory, tiles, pass); });
      });
    });
  }

  /// Turns the parts of the depth into further taps. Returns where the depth starts for a tap.
  Dim cut_depth() {
    if (plan_.depth_step == 0) return 0;
    const Dim part = taps_.emplace_back(Dim::variable(depth_.value() / plan_.depth_step));
    depth_ = plan_.depth_step;
    return part * plan_.depth_step;
  }

  /// Where the epilogue reads and writes whole rows of a tile.
  std::vector<Expr> find_accesses() const {
    const std::vector<Expr> roots = Compute{{}, stores_}.expressions();
    if (find_all(roots, Op::Reduce).size() > 1) return {};
    std::vector<Expr> accesses = roots;
    for (const Store& store : stores_) accesses.push_back(load_at(store.target, store.coordinates));
    accesses = find_all(accesses, Op::Load);
    std::erase_if(accesses, [&](const Expr& access) {
      const Offset offset = offset_of(access);
      return offset.dynamic || !access.depends_on(row_) || offset.stride(column_) != 1;
    });
    return accesses;
  }

  Dim column_tasks() const { return product(extents_of(columns_)); }
  Dim tap_count() const { return product(extents_of(taps_)); }
  int64_t sums_bytes() const {
    return (passes_ > 1 ? most_tiles_ : 1) * tile_.rows * width_ * byte_size(dtype_);
  }
  Dim packed_offset() const {
    return sums_bytes() +
           tap_count() * round_up(most_tiles_ * tile_.rows * int64_t{sizeof(void*)}, kAlignment);
  }
  Dim padding_offset() const {
    return packed_offset() +
           (packed_ ? most_tiles_ * tile_.rows * tap_count() * packed_->pitch() : 0);
  }

  /// How many groups a panel has for each tap.
  Dim step_count() const {
    return ceil_div(depth_, plan_.depth_unit()) * (plan_.depth_unit() / group_);
  }

  // Blocks differ by at most a tile and tiles by at most a row, so there is no thin tail.
  Dim first_tile(const Dim& block) const { return floor_div(block * tiles_, block_.extent()); }

  Dim block_size() const { return first_tile(block_ + 1) - first_tile(block_); }

  void for_each_tile(Translator& code, const Tiles& tiles,
                     FunctionRef<void(const Tile&)> body) const {
    const Val first = code(first_tile(block_));
    const Val height = code(floor_div(row_.extent(), tiles_));
    const Val taller = code(mod(row_.extent(), tiles_));
    code.function().loop(first + tiles.begin, first + tiles.end, 1, [&](const Val& tile) {
      body({tile - first, tile * height + min(tile, taller),
            height + cast(tile < taller, DType::I64)});
    });
  }

  void for_each_row(Translator& code, const Tile& tile, FunctionRef<void(const Val&)> body) const {
    code.function().loop(code(Dim(0)), tile.rows, 1, [&](const Val& row) {
      code.bind(row_, tile.first_row + row, [&] { body(row); });
    });
  }

  void fill_table(Translator& code, const Memory& memory, const Tiles& tiles) const {
    for_each_tile(code, tiles, [&](const Tile& tile) {
      const Val first = tile.index * code(tap_count() * tile_.rows);
      for_each_row(code, tile, [&](const Val& row) {
        code.loops(taps_, [&] {
          const Val entry = first + row + code(flatten(taps_, extents_of(taps_)) * tile_.rows);
          const Val source =
              select(code(mask_of(left_)), code.address(left_).address, memory.padding.address);
          const Val start =
              packed_ ? (memory.packed + entry * code(packed_->pitch())).address : source;
          if (packed_) packed_->pack(source, start, code(depth_));
          (memory.table + entry).store(start);
        });
      });
      if (plan_.skips_padding) mark_padded_taps(code, memory, tile, memory.table + first);
    });
  }

  /// Puts null first among a tap's `entries` if they all point to padding.
  void mark_padded_taps(Translator& code, const Memory& memory, const Tile& tile,
                        const Pointer& entries) const {
    emit::Function& f = code.function();
    const Val padding = address_bits(memory.padding.address);
    f.loop(f.index(0), code(tap_count()), 1, [&](const Val& tap) {
      const Pointer rows{(entries + tap * tile_.rows).address, DType::I64};
      const emit::Variable differences(f.index(0));
      f.loop(f.index(0), tile.rows, 1, [&](const Val& row) {
        differences.set(differences.get() | ((rows + row).load() ^ padding));
      });
      rows.store(f.index(0), equal(differences.get(), 0));
    });
  }

  /// The function for a tile of `rows` rows, among those that can occur.
  Val choose_function(emit::Function& f, const Val& rows, int vectors) const {
    std::set<int64_t> heights;
    if (const std::optional<int64_t> count = row_.extent().constant()) {
      heights = {*count / tiles_.value(), ceil_div(*count, tiles_.value())};
    } else {
      for (int height = 1; height <= tile_.rows; ++height) heights.insert(height);
    }
    std::optional<Val> chosen;
    for (const int64_t height : heights) {
      const Val address =
          f.address_of(tile_function(f.module(), plan_, {static_cast<int>(height), vectors},
                                     /*adds_in_order=*/!row_.extent().variables().empty()));
      chosen = chosen ? select(equal(rows, height), address, *chosen) : address;
    }
    return chosen.value();
  }

  /// The same for the current panel. The last one leaves out the vectors that are all padding.
  Val choose_function(Translator& code, const Val& rows) const {
    const Val whole = choose_function(code.function(), rows, tile_.vectors);
    const int64_t rest = column_.extent().constant().value_or(0) % width_;
    const int vectors = static_cast<int>(ceil_div(rest * tile_.vectors, width_));
    const int64_t saved = (tile_.vectors - vectors) * width_ / tile_.vectors;
    if (rest == 0 || saved * kLeastSavedShare < column_.extent().value()) return whole;
    const Val is_last = equal(code(panel_), code(panel_.extent() - 1));
    return select(is_last, choose_function(code.function(), rows, vectors), whole);
  }

  void multiply_block(Translator& code, const Memory& memory, const Tiles& tiles,
                      const Val& pass) const {
    emit::Function& f = code.function();
    const Dim taps = floor_div(tap_count(), passes_);
    const Dim steps = step_count();
    const Val pass_size = code(taps * steps * group_ * width_);
    const Pointer panel = code.address(panel_start_) + pass * pass_size;
    // Each tile prefetches a share of the next part of the weights.
    const Pointer next{(panel + pass_size).address, DType::U8};
    const Val size = code(max(block_size(), 1));
    const Val step = divide_indices(size + (width_ * byte_size(right_type_) * group_ - 1), size);
    for_each_tile(code, tiles, [&](const Tile& tile) {
      const Pointer sums =
          passes_ > 1 ? memory.sums + tile.index * (tile_.rows * width_) : memory.sums;
      const Pass share{
          .taps = taps,
          .table = memory.table + (tile.index * code(tap_count()) + pass * code(taps)) * tile_.rows,
          .panel = panel,
          .sums = sums,
          .number = pass,
          .upcoming = next + tile.index * step * code(taps * steps),
          .upcoming_step = step};
      const Val is_last_pass = equal(pass, passes_ - 1);
      if (!epilogue_accesses_.empty())
        f.when(is_last_pass, [&] { prefetch_for_epilogue(code, tile); });
      multiply_tile(code, choose_function(code, tile.rows), share);
      f.when(is_last_pass, [&] { finish_tile(code, tile, sums); });
    });
  }

  /// Calls a tile's `function` on one run of terms after another. Nearly always there is just one.
  void multiply_tile(Translator& code, const Val& function, const Pass& pass) const {
    emit::Function& f = code.function();
    const Dim steps = step_count();
    const int64_t longest = scales_start_ ? plan_.scaled_depth / group_ : kLongestRun;
    const int64_t most_steps = std::clamp<int64_t>(steps.range().high, 1, longest);
    const int64_t most_taps = steps.range().high > longest ? 1 : kLongestRun / most_steps;
    f.loop(f.index(0), code(max(pass.taps, 1)), most_taps, [&](const Val& tap) {
      f.loop(f.index(0), code(max(steps, 1)), most_steps, [&](const Val& k) {
        const Val steps_done = tap * code(steps) + k;
        TileArguments arguments{
            .table = (pass.table + tap * tile_.rows).address,
            .taps = min(code(pass.taps) - tap, most_taps),
            .begin = k,
            .end = min(k + most_steps, code(steps)),
            .panel = (pass.panel + steps_done * (group_ * width_)).address,
            .sums = pass.sums.address,
            .sums_stride = f.index(width_),
            .accumulates = pass.number + tap + k,
            .upcoming = (pass.upcoming + steps_done * pass.upcoming_step).address,
            .upcoming_step = pass.upcoming_step};
        if (scales_start_) {
          const Val segment = (pass.number * code(pass.taps) + tap) * code(plan_.segments(depth_)) +
                              divide_indices(k, f.index(longest));
          arguments.scales = (code.address(*scales_start_) + segment * width_).address;
        } else if (packed_) {
          arguments.row_pitch = code(packed_->pitch());
        }
        f.call(function, arguments.list());
        // A vector of multiply-adds counts as one element.
        code.spend(min(pass.taps * steps + 1, kLongestRun) * tile_.rows * tile_.vectors);
      });
    });
  }

  /// Prefetches what the epilogue will read and write. A tile's rows are too short and far apart
  /// for the hardware prefetcher.
  void prefetch_for_epilogue(Translator& code, const Tile& tile) const {
    for_each_row(code, tile, [&](const Val&) {
      code.bind(column_, code(panel_ * width_), [&] {
        for (const Expr& access : epilogue_accesses_) {
          const Pointer first = code.address(access);
          for (int64_t i = 0; i < width_; i += kAlignment / byte_size(first.element))
            (first + i).prefetch();
        }
      });
    });
  }

  /// Merged products each have their stores, under a mask that is the same for a whole task.
  void finish_tile(Translator& code, const Tile& tile, const Pointer& sums) const {
    const auto is_for_task = [&](const Store& store) {
      return !store.mask.is(1) && !store.mask.depends_on(row_) && !store.mask.depends_on(column_);
    };
    if (!std::ranges::all_of(stores_, is_for_task)) return store_tile(code, tile, sums, stores_);
    for (auto first = stores_.begin(); first != stores_.end();) {
      const Expr& mask = first->mask;
      std::vector<Store> own;
      for (; first != stores_.end() && first->mask.same_as(mask); ++first) own.push_back(*first);
      code.guarded(code(mask), [&] {
        code.provide(mask, code(Expr(true)));
        store_tile(code, tile, sums, own);
      });
    }
  }

  /// Applies the epilogue to a tile's sums while they are in the L1 cache, and stores it.
  void store_tile(Translator& code, const Tile& tile, const Pointer& sums,
                  const std::vector<Store>& stores) const {
    const Val first = code(panel_ * width_);
    const Val end = code(column_.extent());
    const auto finish = [&](const std::optional<Val>& limit) {
      for_each_row(code, tile, [&](const Val& row) {
        code.bind_lanes(column_, first, static_cast<int>(width_), limit, [&] {
          code.provide(sum_, (sums + row * width_).load(static_cast<int>(width_)));
          code.store(stores);
        });
      });
    };
    if (exact_div(column_.extent(), width_)) return finish(std::nullopt);
    if (column_.extent().range().high < width_) return finish(end);
    code.function().branch(
        first + width_ <= end, [&] { finish(std::nullopt); }, [&] { finish(end); });
  }

  ProductPlan plan_;
  DType dtype_;
  DType left_type_;  // As stored.
  DType right_type_;
  int64_t group_;
  int64_t width_;  // Of a panel.
  RegisterTile tile_;
  int64_t passes_;
  Dim column_;
  Dim row_;
  std::vector<Dim> taps_;
  Dim depth_;  // Of one tap.
  Expr left_;  // Its first element for a row and a tap.
  Expr padding_;
  Expr panel_start_;
  std::optional<Expr> scales_start_;
  std::optional<PackedRows> packed_;
  Expr sum_;
  std::vector<Store> stores_;
  std::vector<Expr> epilogue_accesses_;
  Dim tiles_;
  int64_t most_tiles_ = 1;  // In a block.
  Dim block_;
  Dim panel_;
  std::vector<Dim> batch_;
  std::vector<Dim> columns_;  // The panels of a block.
};

}  // namespace

StageCode product_generator(const Compute& stage) {
  const std::optional<Product> product = find_product(stage);
  if (!product || !product->left_is_direct()) internal_error("a matrix product was not packed");
  const ProductGenerator generator(stage, *product);
  return {generator.tasks(), generator.scratch_bytes(),
          std::bind_front(&ProductGenerator::emit, generator), generator.grain()};
}

}  // namespace oj
