#include "engine/threads.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <optional>

#include "engine/cgroup.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace deepnet {
namespace {

#if defined(__x86_64__)
constexpr std::uint64_t kFlushSubnormals = 0x8040;  // MXCSR: flush to zero, denormals are zero
std::uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr std::uint64_t kFlushSubnormals = 1 << 24;  // FPCR.FZ
std::uint64_t float_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr std::uint64_t kFlushSubnormals = 0;
std::uint64_t float_mode() { return 0; }
void set_float_mode(std::uint64_t /*mode*/) {}
#endif

class FloatMode {
 public:
  explicit FloatMode(std::uint64_t mode) { set_float_mode(mode); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() { set_float_mode(before_); }

 private:
  std::uint64_t before_ = float_mode();
};

}  // namespace

int available_cores() {
  const int affinity = tbb::info::default_concurrency();
  static const std::optional<int> quota = cgroup_cores();  // oneTBB ignores it before 2022.3
  return std::min(affinity, quota.value_or(affinity));
}

void with_threads(int threads, Callback<> work) {
  require(threads >= 0, "with_threads: cannot use {} threads", threads);
  if (threads == 0) threads = available_cores();
  std::optional<tbb::global_control> oversubscribe;
  if (threads > tbb::info::default_concurrency()) {
    oversubscribe.emplace(tbb::global_control::max_allowed_parallelism, threads);
  }
  tbb::task_arena(threads).execute([&] {
    const FloatMode flush(float_mode() | kFlushSubnormals);
    work();
  });
}

int thread_count() { return tbb::this_task_arena::max_concurrency(); }

void parallel_for(Index count, Callback<Index> body) {
  if (count == 1 || thread_count() == 1) {
    for (Index i = 0; i < count; ++i) body(i);
    return;
  }
  const std::uint64_t callers_mode = float_mode();
  // Isolated, so that a thread which waits here cannot pick up an outer task that waits for it in turn.
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(tbb::blocked_range<Index>(0, count), [&](const tbb::blocked_range<Index>& range) {
      const FloatMode same_as_caller(callers_mode);
      for (Index i = range.begin(); i < range.end(); ++i) body(i);
    });
  });
}

void work_queue(Index count, Index workers, Callback<Index, Index> body) {
  std::atomic<Index> next{0};
  parallel_for(std::min(count, workers), [&](Index worker) {
    try {
      for (Index item = next++; item < count; item = next++) body(item, worker);
    } catch (...) {
      next = count;
      throw;
    }
  });
}

}  // namespace deepnet
