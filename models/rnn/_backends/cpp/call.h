// The arguments of a sweep. binding.py writes them as 64-bit integers in this order, and
// ../interface.py gives each tensor's shape and meaning.
#pragma once

#include "simd.h"

namespace seqwgan {

// A tensor whose last axis is contiguous. Strides count elements; an absent tensor has null data.
struct View {
  void* data;
  Index step_stride, row_stride;

  explicit operator bool() const { return data != nullptr; }

  template <class Real>
  SEQWGAN_INLINE Real* at(Index step, Index row) const {
    return data ? static_cast<Real*>(data) + step * step_stride + row * row_stride : nullptr;
  }
};

struct Inputs {
  View x, w_ih, w_hh, b_ih, b_hh, h0, c0;
};

struct Outputs {
  View y, h, c;
};

// The signature of torch_parallel_for, which lends us torch's own threads.
using Task = void (*)(Index begin, Index end, void* context);
using ParallelFor = std::int32_t (*)(Index begin, Index end, Index grain, Task, void* context);

enum SweepId : Index { kForward, kReverse, kTangent };

struct Call {
  Index sweep;
  Index steps, batch, features, hidden;
  Index threads;
  ParallelFor parallel_for;  // may be null
  const Index* lengths;      // may be null

  Inputs inputs, t_inputs, d_inputs;
  Outputs outputs, t_outputs, d_outputs;
  View saved, adjoints, injection, jy;
};
static_assert(sizeof(void*) == sizeof(Index), "the kernel needs a 64-bit machine");

}  // namespace seqwgan
