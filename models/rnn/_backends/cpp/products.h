// The two forms of product that a layer needs, in the precision of this build.
#pragma once

#include "gemm.h"
#include "schedule.h"

#if defined(SEQWGAN_BFLOAT16)
#include "bfloat16.h"
#endif

namespace seqwgan {

template <class Real>
struct ExactProducts {
  // Turns a panel of B, once it is filled, into what `by_panels` reads.
  static void prepare(Rows<Real>, Index) {}

  // C = A B, where A has a slab's rows at most.
  static void by_panels(Rows<Real> a, Right<Real> b, Rows<Real> c, Index m, Index n, Index k,
                        Mode mode, Prefetch& prefetch) {
    multiply(a.left(), b, c, m, n, k, mode, prefetch);
  }

  // C = A' B, where both have two slabs' rows at most.
  static void outer_sum(Rows<Real> a, Rows<Real> b, Rows<Real> c, Index m, Index n, Index k,
                        Mode mode, Prefetch& prefetch) {
    multiply(a.left_transposed(), b.right(), c, m, n, k, mode, prefetch);
  }
};

template <class Real>
#if defined(SEQWGAN_BFLOAT16)
using Products = RoundedProducts<Schedule::kMostRows>;
#else
using Products = ExactProducts<Real>;
#endif

}  // namespace seqwgan
