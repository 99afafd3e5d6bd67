#pragma once

#include <memory>

#include "engine/tensor.hpp"

namespace deepnet {

/// A callable that is borrowed for the length of a call. Unlike std::function it never allocates.
template <typename... Args>
class Callback {
 public:
  template <std::invocable<Args...> Function>
  Callback(const Function& function)
      : function_(&function),
        call_([](const void* erased, Args... args) { (*static_cast<const Function*>(erased))(args...); }) {}
  void operator()(Args... args) const { call_(function_, args...); }

 private:
  const void* function_;
  void (*call_)(const void*, Args...);
};

/// The cores this process may use: the smaller of its affinity and its container's quota.
int available_cores();

/// Runs `work` with parallel_for limited to `threads` (0: all cores), and with subnormal numbers flushed to
/// zero: vanishing gradients reach them, and many CPUs take a hundred times longer over each one.
void with_threads(int threads, Callback<> work);

/// The number of threads that parallel_for uses here.
int thread_count();

/// Calls body(0), ..., body(count - 1), in any order, on any threads. May be nested.
void parallel_for(Index count, Callback<Index> body);

/// Starts body(item, worker) for items 0, 1, ..., count - 1 in that order, each on the first of `workers`
/// threads to be free. After one has thrown, no more are started.
void work_queue(Index count, Index workers, Callback<Index, Index> body);

}  // namespace deepnet
