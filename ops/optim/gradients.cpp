#include "ops/gradients.hpp"

#include <numeric>
#include <thread>

#include "ops/kernels/prefetch.hpp"

namespace deepnet {
namespace {

/// Ends a shard whose turn will never come, because an earlier one threw.
struct Abandoned {};

}  // namespace

template <Real T>
class Gradients<T>::Shard final : public GradientSink<T> {
 public:
  Shard(Gradients& all, Index number, bool last) : all_(all), number_(number), last_(last) {}
  ~Shard() override { kernels::last_summed = nullptr; }

  void add(Parameter parameter, View<const T> gradient) override {
    require(
        parameter.id < length(all_.turns_) && gradient.shape() == all_.layout_->blocks()[parameter.id].shape,
        "these gradients belong to another model");
    take_turn(parameter.id, gradient.data());
    ++added_;
  }

  bool added_any() const { return added_ > 0; }

  /// Passes on the turn at the parameters that this shard did not use.
  void finish() {
    if (added_ == length(all_.turns_)) return;
    for (Index id = 0; id < length(all_.turns_); ++id) {
      if (all_.turns_[id].shard.load(std::memory_order_relaxed) <= number_) take_turn(id, nullptr);
    }
  }

 private:
  void take_turn(Index id, const T* gradient) {
    const Layout::Block& block = all_.layout_->blocks()[id];
    std::atomic<Index>& turn = all_.turns_[id].shard;
    while (turn.load(std::memory_order_acquire) < number_) {
      if (all_.failed_.load(std::memory_order_relaxed)) throw Abandoned{};
      std::this_thread::yield();
    }
    require(turn.load(std::memory_order_relaxed) == number_,
            "{} was put on the tape twice; put it there once and use that Var again",
            all_.layout_->tensors()[block.first_tensor].name);

    if (all_.keep_ == Keep::values) {
      T* sum = all_.values_.data() + block.offset;
      if (gradient != nullptr) {
        kernels::add_scaled<T>(block.shape.size(), gradient, 1, sum, number_ > 0);
      } else if (number_ == 0) {
        std::fill_n(sum, block.shape.size(), T{0});
      }
      gradient = sum;
      if (block.shape.rows() > 1) kernels::last_summed = sum;
    }
    if (last_) all_.measure(block, gradient);  // while it is in cache
    turn.store(number_ + 1, std::memory_order_release);
  }

  Gradients& all_;
  Index number_;
  bool last_;
  Index added_ = 0;
};

template <Real T>
Gradients<T>::Gradients(std::shared_ptr<const Layout> layout, Keep keep)
    : layout_(std::move(layout)),
      keep_(keep),
      values_(keep == Keep::values ? layout_ : std::make_shared<const Layout>()),
      squares_(layout_->tensors().size()),
      wide_squares_(squares_.size()),
      turns_(layout_->blocks().size()) {}

template <Real T>
void Gradients<T>::sum_over(Index shards, Callback<Index, Tape<T>&, GradientSink<T>&> work) {
  require(shards == 1 || (shards > 1 && keep_ == Keep::values), "cannot sum these gradients over {} shards",
          shards);
  const Index workers = std::min<Index>(shards, thread_count());
  while (length(tapes_) < workers) tapes_.emplace_back();
  for (Turn& turn : turns_) turn.shard.store(0, std::memory_order_relaxed);
  failed_ = false;

  // Shards start in order, so the one that a shard waits for is always running or done.
  std::atomic<bool> added_any{false};
  work_queue(shards, workers, [&](Index number, Index worker) {
    try {
      const Scope<T> scope(tapes_[worker], Recording::on);
      Shard shard(*this, number, number + 1 == shards);
      work(number, tapes_[worker], shard);
      shard.finish();
      if (shard.added_any()) added_any = true;
    } catch (const Abandoned&) {
      return;  // the shard that failed reports why
    } catch (...) {
      failed_ = true;
      throw;
    }
  });
  require(added_any || turns_.empty(),
          "sum_over: no parameter got a gradient; pass the sink to Weights::on or to the Pass, and call "
          "backward");
}

template <Real T>
void Gradients<T>::clear() {
  std::fill_n(values_.data(), values_.layout()->buffer_size(), T{0});
  for (const Layout::Block& block : layout_->blocks()) measure(block, nullptr);
}

template <Real T>
const Weights<T>& Gradients<T>::values() const {
  require(keep_ == Keep::values, "these gradients keep only their norms");
  return values_;
}

template <Real T>
Weights<T>& Gradients<T>::values() {
  std::as_const(*this).values();
  return values_;
}

template <Real T>
double Gradients<T>::norm() const {
  return kernels::root(std::accumulate(wide_squares_.begin(), wide_squares_.end(), kernels::Squares{0}));
}

template <Real T>
double Gradients<T>::norm(Index tensor) const {
  return kernels::root(wide_squares_.at(tensor));
}

template <Real T>
void Gradients<T>::measure_part(Index part, Index parts, Callback<std::span<double>> add_up) {
  const Index start = layout_->part_start(part, parts);
  const Index end = layout_->part_start(part + 1, parts);
  parallel_for(length(turns_), [&](Index id) {
    const Layout::Block& block = layout_->blocks()[id];
    measure(block, block.offset >= start && block.offset < end ? values().data() + block.offset : nullptr);
  });
  add_up(squares_);
  std::ranges::copy(squares_, wide_squares_.begin());
}

template <Real T>
void Gradients<T>::measure(const Layout::Block& block, const T* gradient) {
  for (Index tensor = block.first_tensor; tensor < block.first_tensor + block.tensor_count; ++tensor) {
    const TensorInfo& part = layout_->tensors()[tensor];
    wide_squares_[tensor] =
        gradient == nullptr
            ? 0
            : kernels::sum_of_squares<T>({gradient + (part.offset - block.offset), part.shape});
    squares_[tensor] = static_cast<double>(wide_squares_[tensor]);
  }
}

template class Gradients<float>;
template class Gradients<double>;

}  // namespace deepnet
