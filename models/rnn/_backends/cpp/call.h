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

struct Weights {
  View w_ih, w_hh, b_ih, b_hh;
};

// A sequence and two states: x, h0 and c0, or y, h and c. The states' first axis is the layer.
struct Ends {
  View sequence, h, c;
};

// The signature of torch_parallel_for, which lends us torch's own threads.
using Task = void (*)(Index begin, Index end, void* context);
using ParallelFor = std::int32_t (*)(Index begin, Index end, Index grain, Task, void* context);

enum SweepId : Index { kForward, kReverse, kTangent };

struct Sizes {
  Index depth, steps, batch, features, hidden;
  Index threads;
  ParallelFor parallel_for;  // may be null
  const Index* lengths;      // may be null
};
static_assert(sizeof(void*) == sizeof(Index), "the kernel needs a 64-bit machine");

struct Records {
  View saved, adjoints, injection, jy, dax, dah;
};

struct Inputs : Weights {
  View x, h0, c0;
};

struct Outputs {
  View y, h, c;
};

// One layer's part of a call.
struct Call : Sizes, Records {
  Inputs inputs, t_inputs, d_inputs;
  Outputs outputs, t_outputs, d_outputs;
};

// What binding.py writes: this, and then a `Layer` for each layer, from the bottom up.
struct StackCall {
  Index sweep;
  Sizes sizes;
  Ends inputs, t_inputs, d_inputs, outputs, t_outputs, d_outputs;
  View between;  // for the gradient on its way from one layer to the next

  struct Layer {
    Weights weights, t_weights, d_weights;
    View y;  // the forward sweep writes to the stack's output where this is absent
    Records records;
  };

  // A sweep reads a step before it writes it, so one buffer can be a layer's input and its output.
  template <class Real>
  Call layer(Index index) const {
    const Layer* layers = reinterpret_cast<const Layer*>(this + 1);
    const Layer& own = layers[index];
    const auto y = [&](Index of) { return layers[of].y ? layers[of].y : outputs.sequence; };
    const auto state = [&](View all) { return View{all.at<Real>(index, 0), 0, all.row_stride}; };
    const auto in = [&](const Weights& weights, const Ends& ends, View below) {
      return Inputs{weights, index ? below : ends.sequence, state(ends.h), state(ends.c)};
    };
    const auto out = [&](View sequence, const Ends& ends) {
      return Outputs{sequence, state(ends.h), state(ends.c)};
    };
    const Index lower = index ? index - 1 : 0;
    Call call{sizes,
              own.records,
              in(own.weights, inputs, y(lower)),
              in(own.t_weights, t_inputs, t_outputs.sequence),
              in(own.d_weights, d_inputs, sweep == kTangent ? layers[lower].records.jy : between),
              out(y(index), outputs),
              out(t_outputs.sequence, t_outputs),
              out(index + 1 < sizes.depth ? between : d_outputs.sequence, d_outputs)};
    if (index) call.features = sizes.hidden;
    return call;
  }
};

}  // namespace seqwgan
