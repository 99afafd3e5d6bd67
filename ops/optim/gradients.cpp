#include "ops/gradients.hpp"

#include <numeric>
#include <thread>

#include "ops/kernels/kernels.hpp"

namespace deepnet {
namespace {

/// Ends a shard whose turn will never come, because an earlier one threw.
struct Abandoned {};

}  // namespace

template <Real T>
class Gradients<T>::Shard final : public GradientSink<T> {
 public:
  Shard(Gradients& all, Index number, Index shards, bool adds)
      : all_(all),
        number_(static_cast<std::int32_t>(number)),
        adds_(adds || number > 0),
        last_(number + 1 == shards),
        // The shards pass a lent sum one after another, so the last one ends that much later.
        most_lent_(all.keep_ == Keep::values ? all.layout_->parameter_count() / (4 * shards - 3) : -1) {}

  GradientSlot<T> lend(Parameter parameter, Index size) override {
    const Part& part = part_of(parameter, size);
    if (size > most_lent_) return {};
    wait_for_turn(parameter.id);
    return {sum_of(part), adds_};
  }

  void add(Parameter parameter, const View<const T>& gradient) override {
    part_of(parameter, gradient.size());
    take_turn(parameter.id, gradient.data());
    ++added_;
  }

  bool added_any() const { return added_ > 0; }

  /// Passes on the turn at the parameters that this shard did not use.
  void finish() {
    if (added_ == length(all_.turns_)) return;
    for (Index id = 0; id < length(all_.turns_); ++id) {
      if (all_.turns_[id].load(std::memory_order_relaxed) <= number_) take_turn(id, nullptr);
    }
  }

 private:
  const Part& part_of(Parameter parameter, Index size) const {
    require(parameter.id < length(all_.parts_) && size == all_.parts_[parameter.id].size,
            "these gradients belong to another model");
    return all_.parts_[parameter.id];
  }

  T* sum_of(const Part& part) const { return all_.values_.data() + part.offset; }

  void wait_for_turn(Index id) const {
    const std::atomic<std::int32_t>& turn = all_.turns_[id];
    for (Index tries = 0; turn.load(std::memory_order_acquire) < number_; ++tries) {
      if (all_.failed_.load(std::memory_order_relaxed)) throw Abandoned{};
      if (tries > 1000) std::this_thread::yield();  // which takes longer than most turns
    }
    if (turn.load(std::memory_order_relaxed) != number_) {
      fail("{} was put on the tape twice; put it there once and use that Var again",
           all_.layout_->tensors()[all_.parts_[id].first_tensor].name);
    }
  }

  void take_turn(Index id, const T* gradient) {
    const Part& part = all_.parts_[id];
    wait_for_turn(id);
    if (all_.keep_ == Keep::values) {
      T* sum = sum_of(part);
      if (gradient != nullptr && gradient != sum) kernels::add_scaled<T>(part.size, gradient, 1, sum, adds_);
      if (gradient == nullptr && !adds_) std::fill_n(sum, part.size, T{0});
      gradient = sum;
    }
    if (last_) all_.measure(part, gradient);  // while it is in cache
    all_.turns_[id].store(number_ + 1, std::memory_order_release);
  }

  Gradients& all_;
  std::int32_t number_;
  bool adds_, last_;
  Index most_lent_;
  Index added_ = 0;
};

template <Real T>
Gradients<T>::Gradients(std::shared_ptr<const Layout> layout, Keep keep)
    : layout_(std::move(layout)),
      keep_(keep),
      values_(keep == Keep::values ? layout_ : std::make_shared<const Layout>()),
      squares_(layout_->tensors().size()),
      wide_squares_(std::is_same_v<T, double> ? squares_.size() : 0),
      turns_(layout_->blocks().size()) {
  for (const Layout::Block& block : layout_->blocks())
    parts_.push_back(
        {block.offset, block.shape.size(), block.first_tensor, block.first_tensor + block.tensor_count});
  for (const TensorInfo& tensor : layout_->tensors()) tensor_sizes_.push_back(tensor.shape.size());
}

template <Real T>
void Gradients<T>::sum(Index shards, Callback<Index, Tape<T>&, GradientSink<T>&> work, bool adds) {
  require((shards == 1 && !adds) || (shards > 0 && keep_ == Keep::values),
          "cannot sum these gradients over {} shards", shards);
  const Index workers = std::min<Index>(shards, thread_count());
  while (length(tapes_) < workers) tapes_.emplace_back();
  for (auto& turn : turns_) turn.store(0, std::memory_order_relaxed);
  failed_ = false;

  // Shards start in order, so the one that a shard waits for is always running or done.
  std::atomic<bool> added_any{false};
  work_queue(shards, workers, [&](Index number, Index worker) {
    try {
      const Scope<T> scope(tapes_[worker], Recording::on);
      Shard shard(*this, number, shards, adds);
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
  for (const Part& part : parts_) measure(part, nullptr);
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
  if (std::is_same_v<T, float>) return std::sqrt(std::accumulate(squares_.begin(), squares_.end(), 0.0));
  return kernels::root(std::accumulate(wide_squares_.begin(), wide_squares_.end(), kernels::Squares{0}));
}

template <Real T>
double Gradients<T>::norm(Index tensor) const {
  return std::is_same_v<T, float> ? std::sqrt(squares_.at(tensor)) : kernels::root(wide_squares_.at(tensor));
}

template <Real T>
void Gradients<T>::measure_part(Index part, Index parts, Callback<std::span<double>> add_up) {
  const Index start = layout_->part_start(part, parts);
  const Index end = layout_->part_start(part + 1, parts);
  parallel_for(length(turns_), [&](Index id) {
    const Index offset = parts_[id].offset;
    measure(parts_[id], offset >= start && offset < end ? values().data() + offset : nullptr);
  });
  add_up(squares_);
  std::copy_n(squares_.begin(), wide_squares_.size(), wide_squares_.begin());
}

template <Real T>
void Gradients<T>::measure(const Part& part, const T* gradient) {
  for (Index tensor = part.first_tensor, start = 0; tensor < part.last_tensor;
       start += tensor_sizes_[tensor++]) {
    const kernels::SquaresOf<T> squares =
        gradient == nullptr ? 0 : kernels::quick_squares(tensor_sizes_[tensor], gradient + start);
    if (std::is_same_v<T, double>) wide_squares_[tensor] = squares;
    squares_[tensor] = static_cast<double>(squares);
  }
}

template class Gradients<float>;
template class Gradients<double>;

}  // namespace deepnet
