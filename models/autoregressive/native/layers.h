// The networks, for several sequences at once.
#pragma once

#include "activations.h"
#include "program.h"

namespace seqwgan {

// For one sequence, a single panel's sums would each wait for the one before.
constexpr int kPanelsAtOnce = 8 / kTileVectors;

template <int kPanels>
SEQWGAN_INLINE void add_panels(const Real* x, const Real* weights, Index depth, Real* out) {
  Vec<Real> sum[kPanels][kTileVectors] = {};
  for (Index k = 0; k < depth; ++k) {
    SEQWGAN_UNROLL for (int p = 0; p < kPanels; ++p) {
      SEQWGAN_UNROLL for (int j = 0; j < kTileVectors; ++j) {
        sum[p][j] += x[k] * load(weights + (p * depth + k) * kPanel<Real> + j * kLanes<Real>);
      }
    }
  }
  SEQWGAN_UNROLL for (int j = 0; j < kPanels * kTileVectors; ++j, out += kLanes<Real>) {
    store(out, sum[j / kTileVectors][j % kTileVectors] + load(out));
  }
}

inline void add_term(const Term& term, Real* row, Slot target, Index width) {
  const Real *x = row + term.source, *weights = term.weights;
  for (Index left = ceil_div(width, kPanel<Real>); left > 0;) {
    const Index count = left >= kPanelsAtOnce ? kPanelsAtOnce : std::min<Index>(left, 2);
    if (count == kPanelsAtOnce) add_panels<kPanelsAtOnce>(x, weights, term.depth, row + target);
    else if (count == 2) add_panels<2>(x, weights, term.depth, row + target);
    else add_panels<1>(x, weights, term.depth, row + target);
    left -= count, target += count * kPanel<Real>, weights += count * term.depth * kPanel<Real>;
  }
}

inline void apply(const Linear& layer, Rows<Real> rows, Index count) {
  Prefetch none;
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < layer.width; j += kLanes<Real>) {
      store(rows[i] + layer.target + j, load(layer.bias + j));
    }
  }
  for (const Term& term : layer.terms) {
    if (count == 1) {
      add_term(term, rows.data, layer.target, layer.width);
      continue;
    }
    multiply<Real>({rows.data + term.source, rows.stride, 1},
                   {term.weights, term.depth * kPanel<Real>, kPanel<Real>},
                   {rows.data + layer.target, rows.stride}, count, layer.width, term.depth,
                   Mode::kAdd, none);
  }
}

inline void apply(const Recurrent& layer, Rows<Real> rows, Index count) {
  for (const Linear& gates : layer.gates) apply(gates, rows, count);
  const Index n = layer.size;
  for (Index i = 0; i < count; ++i) {
    Real *h = rows[i] + layer.h, *c = rows[i] + layer.c;
    const Real *a = rows[i] + layer.gates.front().target, *b = rows[i] + layer.gates.back().target;
    if (layer.gates.size() == 1) {
      for_lanes<Real>(n, [&](auto at) SEQWGAN_LAMBDA {
        at.store(c, sigmoid(at.load(a + n)) * at.load(c) +
                        sigmoid(at.load(a)) * tanh(at.load(a + 2 * n)));
      });
      for_lanes<Real>(n, [&](auto at) SEQWGAN_LAMBDA {
        at.store(h, sigmoid(at.load(a + 3 * n)) * tanh(at.load(c)));
      });
    } else {
      for_lanes<Real>(n, [&](auto at) SEQWGAN_LAMBDA {
        const auto reset = sigmoid(at.load(a) + at.load(b));
        const auto kept = sigmoid(at.load(a + n) + at.load(b + n));
        const auto fresh = tanh(at.load(a + 2 * n) + reset * at.load(b + 2 * n));
        at.store(h, fresh + kept * (at.load(h) - fresh));
      });
    }
  }
}

inline void apply(const Network& network, Rows<Real> rows, Index count) {
  const auto relu = [](Vec<Real> x) SEQWGAN_LAMBDA { return x < 0 ? Vec<Real>{} : x; };
  const auto each = [&](auto body) SEQWGAN_LAMBDA {
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < network.first.width; j += kLanes<Real>) {
        body(rows[i] + network.first.target + j, rows[i] + network.second.target + j);
      }
    }
  };
  apply(network.first, rows, count);
  each([&](Real* x, Real*) { store(x, relu(load(x))); });
  apply(network.second, rows, count);
  each([&](Real* x, Real* y) { store(x, load(x) + relu(load(y))); });
  apply(network.out, rows, count);
}

}  // namespace seqwgan
