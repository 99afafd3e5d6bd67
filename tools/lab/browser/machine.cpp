// The threads and the memory of a browser's worker, in place of engine/threads.cpp and system_memory.cpp.

#include <emscripten/em_js.h>
#include <emscripten/heap.h>

#include "engine/system_memory.hpp"
#include "engine/threads.hpp"

EM_JS(double, worker_memory, (), { return Module.memoryBudget; })

namespace deepnet {

// Threads need headers that a local file cannot have, so each run has a worker and one thread.
int available_cores() { return 1; }
int thread_count() { return 1; }
void with_threads(int /*threads*/, Callback<> work) { work(); }

void parallel_for(Index count, Callback<Index> body) {
  for (Index i = 0; i < count; ++i) body(i);
}

void work_queue(Index count, Index /*workers*/, Callback<Index, Index> body) {
  for (Index item = 0; item < count; ++item) body(item, 0);
}

// A worker's memory never shrinks.
double resident_memory() { return static_cast<double>(emscripten_get_heap_size()); }
double peak_memory() { return resident_memory(); }
double available_memory() { return std::max(0.0, worker_memory() - resident_memory()); }

}  // namespace deepnet
