// out = beta * addend + alpha * a b, for a batch of matrices with any strides.
//
// Each value is summed in one order, whatever the number of threads.

#include "schedule.h"
#include "transpose.h"

namespace seqwgan {
namespace {

using Real = SEQWGAN_REAL;
constexpr Index kWidth = kPanel<Real>, kHeight = 192, kDepth = 128;  // of a block

struct Matrices {
  const Real* data;  // may be null
  Index batch_stride, row_stride, column_stride;

  const Real* at(Index nth, Index row, Index column) const {
    return data + nth * batch_stride + row * row_stride + column * column_stride;
  }
};

// binding.py writes these in this order.
struct Product {
  Index batch, m, n, k, threads;
  ParallelFor parallel_for;
  Matrices a, b, addend;
  Real* out;  // contiguous
  double beta, alpha;
};

void pack(Rows<Real> to, const Matrices& b, const Real* from, Index depth, Index width) {
  if (width < kWidth) std::fill_n(to.data, depth * kWidth, Real(0));
  if (b.row_stride == 1 && b.column_stride != 1) {
    return transpose(to, Rows<Real>{const_cast<Real*>(from), b.column_stride}, width, depth);
  }
  for (Index i = 0; i < depth; ++i, from += b.row_stride) {
    if (b.column_stride == 1) copy(to[i], from, width);
    else for (Index j = 0; j < width; ++j) to[i][j] = from[j * b.column_stride];
  }
}

void run_block(const Product& p, Index nth, Index row, Index height, Index column) {
  alignas(kLineBytes) Real packed[kDepth * kWidth], sums[kHeight * kWidth];
  const Rows<Real> right{packed, kWidth}, total{sums, kWidth};
  const Index width = std::min(kWidth, p.n - column);
  Prefetch none = {};
  for (Index first = 0; first < p.k; first += kDepth) {
    const Index depth = std::min(kDepth, p.k - first);
    pack(right, p.b, p.b.at(nth, first, column), depth, width);
    const Left<Real> left{p.a.at(nth, row, first), p.a.row_stride, p.a.column_stride};
    multiply(left, right.right(), total, height, width, depth, first ? Mode::kAdd : Mode::kSet, none);
  }
  const Real beta = p.beta, alpha = p.alpha;
  for (Index i = 0; i < height; ++i) {
    Real *out = p.out + (nth * p.m + row + i) * p.n + column, *sum = total[i];
    const Real* addend = p.addend.data ? p.addend.at(nth, row + i, column) : nullptr;
    const Real same = addend ? beta * *addend : 0;  // where it has no stride
    const bool varies = addend && p.addend.column_stride;
    for_lanes<Real>(width, [=](auto lanes) SEQWGAN_LAMBDA {
      const auto product = alpha * lanes.load(sum);
      lanes.store(out, varies ? product + beta * lanes.load(addend) : product + same);
    });
  }
}

}  // namespace
}  // namespace seqwgan

// Returns 0, or -1 when threads run out. The addend's column stride is 0 or 1.
extern "C" __attribute__((visibility("default"))) int seqwgan_product(const seqwgan::Product* p) {
  using namespace seqwgan;
  const Index across = ceil_div(p->n, kWidth);
  const Index down = std::min(p->m, std::max(ceil_div(p->m, kHeight), ceil_div(p->threads, across * p->batch)));
  const Index blocks = p->batch * down * across, workers = std::min(p->threads, blocks);
  try {
    in_parallel(*p, workers, [&](Index worker) {
      for (Index i = worker * blocks / workers; i < (worker + 1) * blocks / workers; ++i) {
        const Index nth = i / (down * across), strip = i / across % down, row = strip * p->m / down;
        run_block(*p, nth, row, (strip + 1) * p->m / down - row, i % across * kWidth);
      }
    });
  } catch (const std::exception&) {
    return -1;
  }
  return 0;
}
