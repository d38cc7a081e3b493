// How a batch is shared among threads.
//
// Batch rows are independent, so a worker takes a slab of rows through all the steps with no
// barrier. The split depends only on the call, which makes results repeatable.
#pragma once

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

#include "call.h"

namespace seqwgan {

// Runs body(0) to body(count - 1), each on its own thread where there are enough.
template <class SomeCall, class Body>
void in_parallel(const SomeCall& call, Index count, Body body) {
  const Task task = [](Index begin, Index end, void* context) {
    const FlushDenormals flush;
    for (Index i = begin; i < end; ++i) (*static_cast<Body*>(context))(i);
  };
  if (count == 1) return task(0, 1, &body);
  if (call.parallel_for) {
    if (call.parallel_for(0, count, 1, task, &body)) throw std::runtime_error("parallel_for");
    return;
  }
  struct Threads : std::vector<std::thread> {
    ~Threads() {
      for (std::thread& thread : *this) thread.join();
    }
  } others;
  for (Index i = 1; i < count; ++i) others.emplace_back(task, i, i + 1, static_cast<void*>(&body));
  task(0, 1, &body);
}

// Rows ordered longest first, so that those still running at any step come first.
struct Slab {
  std::vector<Index> rows, lengths;

  Index size() const { return rows.size(); }
  Index steps() const { return lengths.front(); }
  Index live(Index step) const {
    Index count = size();
    while (lengths[count - 1] <= step) --count;
    return count;
  }
};

class Schedule {
 public:
  static constexpr Index kMostRows = 96;
  static constexpr Index kLeastWork = 1 << 16;  // multiply-adds per gate that are worth a thread

  explicit Schedule(const Call& call) {
    const Index work = call.steps * call.batch * call.hidden * (call.features + call.hidden);
    workers_ = std::max<Index>(1, std::min({call.threads, call.batch / 2, work / kLeastWork}));
    slabs_.resize(workers_ * ceil_div(call.batch, workers_ * kMostRows));

    const auto length = [&](Index row) { return call.lengths ? call.lengths[row] : call.steps; };
    std::vector<Index> order(call.batch);
    std::iota(order.begin(), order.end(), 0);
    if (call.lengths) {
      std::stable_sort(order.begin(), order.end(),
                       [&](Index a, Index b) { return length(a) > length(b); });
    }
    // Unequal lengths are dealt out in turn, to even the load. Equal ones stay adjacent in memory.
    const Index count = slabs_.size();
    for (Index i = 0; i < call.batch; ++i) {
      Slab& slab = slabs_[call.lengths ? i % count : i * count / call.batch];
      slab.rows.push_back(order[i]);
      slab.lengths.push_back(length(order[i]));
      most_rows_ = std::max(most_rows_, slab.size());
    }
  }

  Index workers() const { return workers_; }
  Index most_rows() const { return most_rows_; }

  template <class Body>
  void for_slabs(Index worker, Body body) const {
    for (std::size_t i = worker; i < slabs_.size(); i += workers_) body(slabs_[i]);
  }

 private:
  Index workers_, most_rows_ = 0;
  std::vector<Slab> slabs_;
};

}  // namespace seqwgan
